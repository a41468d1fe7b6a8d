/* Adds to each sample the part of its stack beyond the kernel's copy, where BPF may be used. */
#pragma once

#include <pthread.h>

#include <sonde/sampler.h>

#include "base/buffer.h"
#include "record/deep/deep_ring.h"
#include "record/options.h"

/* All zeroes is one that is not in use, for which all of this does nothing. */
struct deep_stacks {
	struct deep_program program;
	struct deep_ring ring;
	pthread_t loader;
	bool is_loading;
	int wake_fd;
	const struct sonde_sampler *sampler; /* NULL until the program is attached */
	VEC(bool) has_program;		     /* by event */
};

/* Loads the program in the background, if the options allow it, while events are being opened. */
void deep_stacks_prepare(struct deep_stacks *deep, const struct record_options *options);

/* Attaches it to each event that can have it. Having none, or no sampler, is no error. */
MUST_CHECK struct sonde_error *deep_stacks_attach(struct deep_stacks *deep,
						  const struct sonde_sampler *sampler);

/* Only once nothing is unwound any more. */
void deep_stacks_free(struct deep_stacks *deep);

/* Becomes readable when it is time for a drain, until that is acknowledged. May be -1. */
int deep_stacks_fd(const struct deep_stacks *deep);
void deep_stacks_acknowledge(struct deep_stacks *deep);

/* For each sample, as it is drained. The entry is NULL if it has none. */
const struct deep_entry *deep_stacks_find(struct deep_stacks *deep,
					  const struct sonde_record *record, uint64_t sp);

/* Appends it as a struct deep_copy. */
void deep_stacks_put(const struct deep_stacks *deep, const struct deep_entry *entry,
		     struct buffer *out);
void deep_stacks_end_drain(struct deep_stacks *deep);
