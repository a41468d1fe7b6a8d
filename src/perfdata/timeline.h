/* Puts a reader's records in time order, and gives their memory back as they are passed on. */
#pragma once

#include "abi/order.h"
#include "perfdata/reader.h"

struct timeline {
	struct reader *reader;
	size_t threads; /* that may look ahead */

	struct order order;
	size_t taken, released;	    /* at the start of order.waiting */
	size_t sorted, added_bytes; /* at the last release, and since */
};

/* Records in their order, few enough for all to be in memory. */
struct run {
	const struct ordered_record *items;
	size_t count;
};

/* Takes the record that the reader has just given. */
MUST_CHECK struct sonde_error *timeline_add(struct timeline *timeline,
					    const struct perf_event_header *record);

/* Counts bytes that wait elsewhere for the next release. */
static inline void timeline_add_weight(struct timeline *timeline, size_t bytes)
{
	timeline->added_bytes += bytes;
}

/* Whether enough has been added to be worth a release. */
bool timeline_is_due(const struct timeline *timeline);

/* Finds the records that no earlier one can still arrive for. Take all before adding more. */
MUST_CHECK struct sonde_error *timeline_release(struct timeline *timeline);

/* The next of those, or an empty run. The list lasts until the next record is added. */
struct run timeline_take(struct timeline *timeline);

/* Frees the records that have been taken, once it has been called `delay` more times. */
void timeline_recycle(struct timeline *timeline, unsigned delay);
void timeline_free(struct timeline *timeline);
