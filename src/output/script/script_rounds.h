/*
 * Where the ends of rounds fall among records in time order: each after the latest record that was
 * read before it. The reader adds them while the sink takes them, on another thread.
 */
#pragma once

#include <pthread.h>

#include "abi/catalog.h"

/* All zeroes, but for the lock. */
struct rounds {
	pthread_mutex_t lock;
	uint64_t latest;
	VEC(uint64_t) ends;
	size_t taken;
};

/* Takes each record as it is read. `shift` leads from its time to that of its item. */
MUST_CHECK struct sonde_error *rounds_follow(struct rounds *rounds, const struct catalog *catalog,
					     const struct perf_event_header *record,
					     uint64_t shift);

/* True once for each round that ended before `time`. */
bool rounds_take(struct rounds *rounds, uint64_t time);
