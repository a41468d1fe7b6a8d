/* The reading side of a kernel ring buffer. */
#pragma once

#include "abi/record.h"

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size; /* a power of two */
};

/* A pass over the records that were there when it began. */
struct ring_pass {
	const struct ring *ring;
	uint64_t next, end;
};

/* Where a record that wraps around the end is put together. */
struct ring_scratch {
	uint64_t words[RECORD_MAX_SIZE / sizeof(uint64_t)];
};

/* False, with errno set, on failure. */
MUST_CHECK bool ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

static inline struct ring_pass ring_begin(const struct ring *ring)
{
	/* Acquire: the kernel wrote the records before it moved the head. */
	return (struct ring_pass){ ring, ring->control->data_tail,
				   __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) };
}

/* NULL at the end of the pass. */
const struct perf_event_header *ring_next(struct ring_pass *pass, struct ring_scratch *scratch);

/* Gives the kernel back the space of the records passed so far. */
static inline void ring_release(const struct ring_pass *pass)
{
	/* Release: our reads must be over before the kernel may overwrite. */
	__atomic_store_n(&pass->ring->control->data_tail, pass->next, __ATOMIC_RELEASE);
}
