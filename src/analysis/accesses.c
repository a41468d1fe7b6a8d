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

static uint64_t latency_of(const struct item *item)
{
	union perf_sample_weight weight = { item->sample.weight };

	return item->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? weight.var1_dw
									 : weight.full;
}

struct sonde_error *accesses_add(struct accesses *accesses, const struct item *item)
{
	struct source_cost *source;

	if (!is_sample(item) || is_filtered_out(item))
		return NULL;
	while (accesses->events.count <= item->event->index)
		TRY_ALLOC(vec_push(&accesses->events, (struct event_accesses){ 0 }));

	struct event_accesses *event = &accesses->events.items[item->event->index];
	struct access_cost cost = cost_of_access(latency_of(item));

	TRY(find_source(event, item, &source));
	if (!source->access.operation && !source->access.level && !item->sample.address) {
		event->others++;
		return NULL;
	}
	if (accesses->only && source->access.operation != accesses->only)
		return NULL;
	access_cost_add(&event->whole, cost);
	access_cost_add(&source->cost, cost);
	if (cost.latency)
		TRY(latencies_add(&source->latencies, cost.latency, 1));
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
