#include "abi/growth.h"

struct sonde_error *counter_growth(struct table *last_counts, const struct catalog *catalog,
				   const struct perf_event_attr *attr,
				   const struct sonde_sample *sample, size_t index,
				   struct growth *growth)
{
	struct counter counter = counters_at(attr->read_format, sample->counters, index);
	/* Inherited counters count for each thread apart. */
	uint64_t thread_key = attr->inherit ? (uint64_t)sample->tid << 40 : 0;
	struct table_slot *last = table_insert(last_counts, (counter.id ^ thread_key) & INT64_MAX);

	TRY_ALLOC(last);
	growth->amount = counter.value - (last->number <= counter.value ? last->number : 0);
	growth->event = growth->amount ? catalog_by_id(catalog, counter.id) : NULL;
	last->number = counter.value;
	return NULL;
}
