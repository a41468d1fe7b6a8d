/* The reading side of a kernel ring. Positions count bytes from the start, and never wrap. */
#pragma once

#include "abi/record.h"

enum {
	USUAL_RING = KiB(512), /* what every user may lock for each CPU, by default */
};

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size; /* a power of two */
	const uint8_t *aux;
	size_t aux_size;
	bool overwrites_aux; /* and then that has no tail */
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

/* False, with errno set, on failure. The kernel overwrites a backward ring, which is read-only. */
MUST_CHECK bool ring_map(struct ring *ring, int fd, size_t size);
MUST_CHECK bool ring_map_backward(struct ring *ring, int fd, size_t size);
MUST_CHECK bool ring_map_aux(struct ring *ring, int fd, size_t size);
MUST_CHECK bool ring_map_overwriting_aux(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Acquire: the kernel wrote the bytes before it moved the head. */
static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Sizes are multiples of 8, so a word, such as a header, never wraps. */
static inline const void *ring_at(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

static inline struct ring_pass ring_begin(const struct ring *ring)
{
	return (struct ring_pass){ ring, ring->control->data_tail, ring_head(ring) };
}

/* NULL at the end of the pass. */
const struct perf_event_header *ring_next(struct ring_pass *pass, struct ring_scratch *scratch);

/* Gives the kernel back the space of the records passed so far. */
static inline void ring_release(const struct ring_pass *pass)
{
	/* Release: our reads must be over before the kernel may overwrite. */
	__atomic_store_n(&pass->ring->control->data_tail, pass->next, __ATOMIC_RELEASE);
}

/* Whether some record, with the LOST that may precede it, could find no room now. */
static inline bool ring_is_crowded(const struct ring *ring)
{
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);

	return ring_head(ring) - tail + RECORD_MAX_SIZE + KiB(1) > ring->size;
}

/* Whether it has an AUX area whose trace waits to be read. */
static inline bool ring_keeps_aux(const struct ring *ring)
{
	return ring->aux && !ring->overwrites_aux;
}

static inline uint64_t ring_aux_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_aux_tail(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->aux_tail, __ATOMIC_RELAXED);
}

static inline void ring_release_aux(const struct ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->aux_tail, position, __ATOMIC_RELEASE);
}

void ring_aux_parts(const struct ring *ring, uint64_t position, uint64_t size,
		    struct sonde_bytes parts[2]);

/* A ring in ordinary memory, to copy a backward one into. */
MUST_CHECK bool ring_make_copy(struct ring *copy, size_t size);
void ring_free_copy(struct ring *copy);

/*
 * Copies, oldest first, the records that a paused ring has got since its head was at `last_head`,
 * and moves that. Does nothing while the copy has unread records.
 */
void ring_copy_backward(const struct ring *backward, uint64_t *last_head, struct ring *copy);
