/* Sums of IBS fetch samples, for each event and function. */
#pragma once

#include <sonde/ibs.h>

#include "analysis/latencies.h"
#include "pipeline/item.h"

enum fetch_fault {
	FETCH_OP_CACHE_MISS,
	FETCH_ICACHE_MISS,
	FETCH_L2_MISS,
	FETCH_L3_MISS,
	FETCH_L1_TLB_MISS,
	FETCH_L2_TLB_MISS,
	FETCH_ABORTED,
	FETCH_FAULTS,
};

struct fetch_sums {
	const struct function *function; /* NULL for all of an event's together */
	size_t event;
	uint64_t samples;
	/* Not every sample can tell each of these. */
	struct {
		uint64_t count, known;
	} faults[FETCH_FAULTS];
	uint64_t timed, latency;
	struct latencies latencies;
	struct percentiles percentiles;
};

/* All zeroes is an empty one. */
struct fetches {
	VEC(struct fetch_sums) rows;
	struct table row_by_key;
};

MUST_CHECK struct sonde_error *fetches_add(struct fetches *fetches, const struct item *item,
					   const struct sonde_ibs_fetch *fetch);

/* Sets the percentiles, and sorts by event: first its total, then its functions by latency. */
MUST_CHECK struct sonde_error *fetches_finish(struct fetches *fetches);
void fetches_free(struct fetches *fetches);
