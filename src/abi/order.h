/*
 * Merges the records of many rings by time.
 *
 * A round is one pass over all rings. A ring that was read early in a round may since have got
 * records older than those read late in it, but none older than the newest of the round before.
 * So the end of a round releases what is not newer than that.
 */
#pragma once

#include "abi/record.h"
#include "base/vec.h"

struct ordered_record {
	uint64_t time;
	const struct perf_event_header *record;
};

/* All zeroes is an empty one. It holds pointers to records, not copies. */
struct order {
	VEC(struct ordered_record) waiting;
	uint64_t newest, newest_of_last_round, released_until;
};

MUST_CHECK struct sonde_error *order_add(struct order *order,
					 const struct perf_event_header *record, uint64_t time);
void order_end_round(struct order *order);
void order_end(struct order *order);

/* Sorts order->waiting, keeping equal times in their order, and says how many at its start are
 * released. */
MUST_CHECK struct sonde_error *order_released(struct order *order, size_t *count);

/* Forgets the first `count` of order->waiting. */
void order_drop(struct order *order, size_t count);

void order_free(struct order *order);
