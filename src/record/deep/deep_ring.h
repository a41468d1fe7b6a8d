/*
 * Finds each sample's entry in the BPF program's ring.
 *
 * A CPU takes one sample at a time, and runs the program once for each. So on one CPU the times of
 * runs and of samples alternate, and that order ties them together, whatever either side has lost.
 */
#pragma once

#include "base/vec.h"
#include "record/deep/deep_program.h"

/* How far the search has got on one CPU. */
struct deep_lane {
	uint64_t next;	    /* no entry before it is of a later sample of this CPU */
	uint64_t last_time; /* of its last sample */
	uint64_t drops;	    /* as they stood then */
};

struct deep_ring {
	const struct deep_program *program;
	bool runs_first; /* before the sample gets its time, as up to Linux 6.2; else after */
	VEC(struct deep_lane) lanes; /* by CPU */
	uint64_t latest;	     /* of the samples' times */
	uint64_t settled;	     /* what that was a whole drain ago */
};

struct deep_query {
	uint32_t cpu, tid;
	uint64_t time, sp;
	uint64_t drops; /* a number that changes whenever a sample has been left out */
};

/*
 * To be asked of all samples that the program ran for, in the order of each CPU. The entry is NULL
 * if there is none, and lasts until the next release.
 */
const struct deep_entry *deep_ring_find(struct deep_ring *ring, const struct deep_query *query);

/* NULL if the ring is empty. */
const struct deep_entry *deep_ring_oldest(const struct deep_program *program);
size_t deep_entry_pages(const struct deep_entry *entry);

/* After each drain: gives back the space of entries that have been asked for, or will not be. */
void deep_ring_release(struct deep_ring *ring);
