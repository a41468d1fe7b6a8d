/*
 * A sample that reads counters weighs what they have grown by since the one before. So where
 * samples are left out, the counts of the others must become sums of what is kept.
 */
#pragma once

#include "pipeline/item.h"

/* All zeroes at first. */
struct kept_counts {
	struct table sums;
	struct buffer sample; /* the last one, which waits here until all its counters have come */
};

/* Takes each item of the sample that waits, whose event has `attr`. */
MUST_CHECK struct sonde_error *kept_counts_add(struct kept_counts *counts,
					       const struct catalog *catalog,
					       const struct perf_event_attr *attr,
					       const struct item *item);

/* Moves the sample that waits, if any, to `out`. */
void kept_counts_release(struct kept_counts *counts, struct buffer *out);
void kept_counts_free(struct kept_counts *counts);
