/* How often each latency was seen. There are few distinct ones, so percentiles can be exact. */
#pragma once

#include "base/error.h"
#include "base/table.h"

/* All zeroes is an empty one. */
struct latencies {
	struct table counts;
};

/* Each is the least latency that so many of a hundred do not exceed; or 0 if there are none. */
struct percentiles {
	uint64_t p50, p90, p99, max;
};

MUST_CHECK static inline struct sonde_error *latencies_add(struct latencies *latencies,
							   uint64_t latency, uint64_t count)
{
	struct table_slot *slot = table_find(&latencies->counts, latency);

	TRY_ALLOC(slot || (slot = table_insert(&latencies->counts, MIN(latency, TABLE_FREE - 1))));
	slot->number += count;
	return NULL;
}

MUST_CHECK struct sonde_error *latencies_merge(struct latencies *into,
					       const struct latencies *from);
MUST_CHECK struct sonde_error *latencies_percentiles(const struct latencies *latencies,
						     struct percentiles *percentiles);
void latencies_free(struct latencies *latencies);
