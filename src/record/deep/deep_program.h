/* Loads the BPF program of bpf/copier.c, and maps what it shares with us. */
#pragma once

#include <sonde/sample.h>

#include "kernel/events.h"
#include "record/deep/bpf/copier.h"

extern const struct sonde_bytes deep_program_object;

/* All zeroes can be unloaded. */
struct deep_program {
	struct bpf_object *object;
	int fd, ring_fd;
	struct deep_shared *shared;
	size_t ring_size;
	uint64_t *tail;	      /* ours to move */
	const uint64_t *head; /* the end of what is reserved, which may not be written yet */
	const char *entries;  /* mapped twice in a row, so that none wraps */
};

/* Whether this build, this user and this kernel are fit for it. It takes no time to tell. */
bool deep_program_may_load(void);

/* False, with nothing loaded, if the kernel refuses. */
bool deep_program_load(struct deep_program *program, size_t ring_size);
void deep_program_unload(struct deep_program *program);

/* Whether it may be attached to such an event. */
bool deep_program_suits(const struct event *event);

/* Of uname's two strings, as a number that compares with KERNEL_VERSION's. */
unsigned kernel_version(const char *release, const char *build);
