#include "analysis/accesses.h"

#include "precise/access.h"

static struct sonde_error *add_at(access_costs *costs, size_t index, struct access_cost cost)
{
	while (costs->count <= index)
		TRY_ALLOC(vec_push(costs, (struct access_cost){ 0 }));
	access_cost_add(&costs->items[index], cost);
	return NULL;
}

/* A recording has few data sources, so each is decoded once. */
static struct sonde_error *find_source(struct event_accesses *event, const struct item *item,
				       struct source_cost **source)
{
	uint64_t key = item->sample.data_source & INT64_MAX;
	struct table_slot *slot = table_find(&event->source_numbers, key);

	if (!slot) {
		struct source_cost new = { .access.size = sizeof new.access };

		sonde_access_decode(&item->event->attr, &item->sample, &new.access);
		TRY_ALLOC(vec_push(&event->sources, new) &&
			  (slot = table_insert(&event->source_numbers, key)));
		slot->number = event->sources.count - 1;
	}
	*source = &event->sources.items[slot->number];
	return NULL;
}

/* No real period is above the limit, which keeps the sums of periods from overflowing. */
static struct access_cost cost_of(const struct item *item)
{
	return cost_of_accesses(1, sample_latency(&item->event->attr, &item->sample),
				MIN(item->sample.period ?: 1, UINT32_MAX));
}

static bool maps_data(const struct perf_event_header *record)
{
	return (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	       record->misc & PERF_RECORD_MISC_MMAP_DATA;
}

struct sonde_error *accesses_add(struct accesses *accesses, const struct item *item)
{
	struct source_cost *source;

	accesses->has_data_mappings |= maps_data(item->record);
	if (!is_sample(item) || is_filtered_out(item))
		return NULL;
	while (accesses->events.count <= item->event->index)
		TRY_ALLOC(vec_push(&accesses->events, (struct event_accesses){ 0 }));

	struct event_accesses *event = &accesses->events.items[item->event->index];
	struct access_cost cost = cost_of(item);

	TRY(find_source(event, item, &source));
	if (!source->access.operation && !item->sample.address) {
		event->others++;
		return NULL;
	}
	if (accesses->only && source->access.operation != accesses->only)
		return NULL;
	accesses->has_addresses |= item->sample.address != 0;
	access_cost_add(&event->whole, cost);
	access_cost_add(&source->cost, cost);
	if (cost.latency)
		TRY(latencies_add(&source->latencies, cost.latency, cost.weighted.timed));
	TRY(add_at(&event->by_site, item->leaf.site->index, cost));
	TRY(add_at(&event->by_data, item->data->function->index, cost));
	return sharing_add(&accesses->sharing, item, &source->access, cost.latency);
}

void accesses_free(struct accesses *accesses)
{
	vec_each(event, &accesses->events) {
		vec_each(source, &event->sources)
			latencies_free(&source->latencies);
		vec_free(&event->sources);
		table_free(&event->source_numbers);
		vec_free(&event->by_site);
		vec_free(&event->by_data);
	}
	vec_free(&accesses->events);
	sharing_free(&accesses->sharing);
}
