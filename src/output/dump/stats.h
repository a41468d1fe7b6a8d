/* How many records of each type a recording has, and how many samples of each event. */
#pragma once

#include "pipeline/replay/replay.h"

enum {
	COUNTED_TYPES = 128,
};

struct event_stats {
	uint64_t samples, lost;
};

/* All zeroes, but for the replay. */
struct stats {
	const struct replay *replay;
	uint64_t total, by_type[COUNTED_TYPES];
	VEC(struct event_stats) events;
	struct table last_counts; /* of the counters that samples read */
};

/* Says how many samples the record stands for: one for each counter in it that has grown. */
MUST_CHECK struct sonde_error *stats_add(struct stats *stats,
					 const struct perf_event_header *record, size_t *samples);
void put_stats(struct buffer *out, const struct stats *stats, bool shows_lost);
void stats_free(struct stats *stats);
