#include "analysis/latencies.h"

#include "base/sort.h"
#include "base/vec.h"

struct sonde_error *latencies_merge(struct latencies *into, const struct latencies *from)
{
	/* Keys that come in the order of their hashes would pile up in a table that still grows. */
	TRY_ALLOC(table_reserve(&into->counts, MAX(into->counts.count, from->counts.count)));
	table_each(slot, &from->counts)
		TRY(latencies_add(into, slot->key, slot->number));
	return NULL;
}

/* In `sorted`, each number counts the latencies up to its own. */
static uint64_t percentile(const struct table_slot *sorted, size_t count, unsigned percent)
{
	uint64_t all = sorted[count - 1].number;
	uint64_t rank = all / 100 * percent + howmany(all % 100 * percent, 100);

	return sorted[partition_point(i, count, sorted[i].number < rank)].key;
}

struct sonde_error *latencies_percentiles(const struct latencies *latencies,
					  struct percentiles *percentiles)
{
	AUTO_VEC VEC(struct table_slot) sorted = { 0 };

	*percentiles = (struct percentiles){ 0 };
	table_each(slot, &latencies->counts)
		TRY_ALLOC(vec_push(&sorted, *slot));
	if (!sorted.count)
		return NULL;
	TRY_ALLOC(vec_sort_by_key(&sorted));
	for (size_t i = 1; i < sorted.count; i++)
		sorted.items[i].number += sorted.items[i - 1].number;
	*percentiles = (struct percentiles){
		percentile(sorted.items, sorted.count, 50),
		percentile(sorted.items, sorted.count, 90),
		percentile(sorted.items, sorted.count, 99),
		percentile(sorted.items, sorted.count, 100),
	};
	return NULL;
}

void latencies_free(struct latencies *latencies)
{
	table_free(&latencies->counts);
}
