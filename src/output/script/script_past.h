/*
 * What `script` remembers of the current recording's records so far. It has a machine of its own,
 * as the pipeline's is up to two batches ahead, and another thread is changing it.
 */
#pragma once

#include "pipeline/replay/replay.h"

/* All zeroes until past_init. */
struct past {
	bool is_started;
	struct machine machine; /* the names of threads, and the kernel's code */
	struct namer namer;
	struct table cgroups; /* printable paths, by id */
};

/* Once the replay runs, as only then has it settled where to look for symbols. */
MUST_CHECK struct sonde_error *past_init(struct past *past, const struct replay *replay);
void past_free(struct past *past);

/* Takes each item that is no sample. */
MUST_CHECK struct sonde_error *past_follow(struct past *past, const struct item *item);

const char *past_cgroup(const struct past *past, uint64_t id);

/* A find_function for a trace_context, whose finder is the past. */
const char *past_kernel_function(void *context, uint64_t address, uint64_t *offset);
