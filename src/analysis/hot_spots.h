/* Samples, summed by the very address that they were taken at, and gathered by function. */
#pragma once

#include "analysis/trie.h"
#include "pipeline/item.h"
#include "process/site.h"

struct cost {
	struct weight weight;
	uint64_t latency, timed; /* the sum of the latencies, and how many samples had one */
};

static inline void cost_add(struct cost *sum, const struct cost *cost)
{
	weight_add(&sum->weight, cost->weight);
	sum->latency += cost->latency;
	sum->timed += cost->timed;
}

struct spot {
	uint64_t key; /* while adding: the site's spot before this one, plus 1; then to sort by */
	const struct site *site;
	size_t event; /* its index in the catalog; once finished, in `events` */
	struct cost cost;
};

struct hot_event {
	size_t index;	      /* in the catalog */
	struct cost recorded; /* what the filter leaves out too */
};

struct hot_function {
	const struct function *function;
	const struct spot *spots; /* by offset */
	size_t spot_count;
	double percent; /* the greatest that it has of any event's period */
};

/* All zeroes is an empty one. */
struct hot_spots {
	VEC(struct spot) spots;
	VEC(uint32_t) last_by_site;	    /* the index of a spot plus 1, or 0 */
	VEC(struct hot_event) events;	    /* once finished, only those that have samples */
	VEC(struct hot_function) functions; /* once finished; the hottest first */
};

/* An item_sink. The sites must have their names by the time that it is finished. */
MUST_CHECK struct sonde_error *hot_spots_add(void *hot_spots, const struct item *item);
MUST_CHECK struct sonde_error *hot_spots_finish(struct hot_spots *hot);
void hot_spots_free(struct hot_spots *hot);
