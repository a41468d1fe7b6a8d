#include "analysis/hot_spots.h"

#include <sonde/access.h>

static struct cost cost_of(const struct item *item)
{
	const struct perf_event_attr *attr = &item->event->attr;
	struct sonde_access access = { sizeof access };

	if (attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE)
		sonde_access_decode(attr, &item->sample, &access);
	return (struct cost){ { item->sample.period, 1 }, access.latency, access.latency > 0 };
}

struct sonde_error *hot_spots_add(void *hot_spots, const struct item *item)
{
	struct hot_spots *hot = hot_spots;

	if (!is_sample(item))
		return NULL;

	size_t event = item->event->index;
	struct cost cost = cost_of(item);

	while (hot->events.count <= event)
		TRY_ALLOC(vec_push(&hot->events, (struct hot_event){ hot->events.count }));
	cost_add(&hot->events.items[event].recorded, &cost);
	if (is_filtered_out(item))
		return NULL;

	const struct site *site = item->leaf.site;
	struct table_slot *slot = table_insert(&hot->by_key, (uint64_t)event << 32 | site->index);

	TRY_ALLOC(slot);
	if (!slot->number) {
		TRY_ALLOC(vec_push(&hot->spots, (struct spot){ site, event }));
		slot->number = hot->spots.count;
	}
	cost_add(&hot->spots.items[slot->number - 1].cost, &cost);
	return NULL;
}

static void drop_unsampled_events(struct hot_spots *hot)
{
	size_t kept = 0;

	vec_each(event, &hot->events)
		if (event->recorded.weight.samples)
			hot->events.items[kept++] = *event;
	hot->events.count = kept;
	vec_each(spot, &hot->spots)
		spot->event = partition_point(i, kept, hot->events.items[i].index < spot->event);
}

static int by_function_and_offset(const void *a, const void *b)
{
	const struct site *first = ((const struct spot *)a)->site;
	const struct site *second = ((const struct spot *)b)->site;

	return compare_u64(first->function->index, second->function->index)
		       ?: compare_u64(first->offset, second->offset);
}

static int hottest_first(const void *a, const void *b)
{
	const struct hot_function *first = a, *second = b;

	if (first->percent != second->percent)
		return first->percent > second->percent ? -1 : 1;
	return compare_u64(first->function->index, second->function->index);
}

/* `periods` has a zero for each event, before and after. */
static void weigh(const struct hot_spots *hot, struct hot_function *function, uint64_t *periods)
{
	const struct spot *end = function->spots + function->spot_count;

	for (const struct spot *spot = function->spots; spot < end; spot++)
		periods[spot->event] += spot->cost.weight.period;
	for (const struct spot *spot = function->spots; spot < end; spot++) {
		uint64_t all = MAX(hot->events.items[spot->event].recorded.weight.period, 1);

		function->percent =
			MAX(function->percent, 100.0 * (double)periods[spot->event] / (double)all);
		periods[spot->event] = 0;
	}
}

struct sonde_error *hot_spots_finish(struct hot_spots *hot)
{
	AUTO_FREE uint64_t *periods = calloc(hot->events.count + 1, sizeof *periods);

	TRY_ALLOC(periods);
	table_free(&hot->by_key);
	drop_unsampled_events(hot);
	vec_sort(&hot->spots, by_function_and_offset);
	vec_each(spot, &hot->spots) {
		const struct function *function = spot->site->function;

		if (spot == hot->spots.items || function != spot[-1].site->function)
			TRY_ALLOC(
				vec_push(&hot->functions, (struct hot_function){ function, spot }));
		hot->functions.items[hot->functions.count - 1].spot_count++;
	}
	vec_each(function, &hot->functions)
		weigh(hot, function, periods);
	vec_sort(&hot->functions, hottest_first);
	return NULL;
}

void hot_spots_free(struct hot_spots *hot)
{
	vec_free(&hot->spots);
	table_free(&hot->by_key);
	vec_free(&hot->events);
	vec_free(&hot->functions);
}
