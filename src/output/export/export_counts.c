#include "output/export/export_counts.h"

#include "abi/sample.h"
#include "base/hash.h"

/* In bytes. A group's values follow their number and the times, and each has its id behind it. */
static size_t place_of_value(uint64_t format, size_t index)
{
	uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t first = 1 + (size_t)__builtin_popcountll(times);
	size_t each = 1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));

	return format & PERF_FORMAT_GROUP ? (first + index * each) * sizeof(uint64_t) : 0;
}

struct sonde_error *kept_counts_add(struct kept_counts *counts, const struct catalog *catalog,
				    const struct perf_event_attr *attr, const struct item *item)
{
	struct sonde_sample sample;

	TRY(buffer_check(&counts->sample));
	TRY(sonde_sample_decode(attr, (const void *)counts->sample.data, &sample));

	char *values =
		counts->sample.data + ((const char *)sample.counters.data - counts->sample.data);
	uint32_t thread = attr->inherit ? (uint32_t)sample.tid : 0;

	for (size_t i = 0; i < counters_count(attr->read_format, sample.counters); i++) {
		uint64_t id = counters_at(attr->read_format, sample.counters, i).id;
		struct table_slot *slot =
			table_insert(&counts->sums, hash_mix(hash_mix(id, 1), thread) >> 1);

		TRY_ALLOC(slot);
		if (catalog_by_id(catalog, id) == item->event)
			slot->number += item->sample.period;
		memcpy(values + place_of_value(attr->read_format, i), &slot->number,
		       sizeof(uint64_t));
	}
	return NULL;
}

void kept_counts_release(struct kept_counts *counts, struct buffer *out)
{
	if (counts->sample.size)
		put_bytes(out, counts->sample.data, counts->sample.size);
	counts->sample.size = 0;
}

void kept_counts_free(struct kept_counts *counts)
{
	table_free(&counts->sums);
	buffer_free(&counts->sample);
}
