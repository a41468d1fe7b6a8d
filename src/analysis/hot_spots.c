#include "analysis/hot_spots.h"

#include "base/sort.h"
#include "precise/access.h"

static struct cost cost_of(const struct item *item)
{
	uint64_t latency = sample_latency(&item->event->attr, &item->sample);

	return (struct cost){ { item->sample.period, 1 }, latency, latency > 0 };
}

static struct sonde_error *find_spot(struct hot_spots *hot, const struct site *site, size_t event,
				     struct spot **spot)
{
	while (hot->last_by_site.count <= site->index)
		TRY_ALLOC(vec_push(&hot->last_by_site, 0));

	uint32_t *last = &hot->last_by_site.items[site->index];

	for (uint64_t next = *last; next; next = (*spot)->key) {
		*spot = &hot->spots.items[next - 1];
		if ((*spot)->event == event)
			return NULL;
	}
	TRY_ALLOC(vec_push(&hot->spots, (struct spot){ *last, site, event }));
	*last = (uint32_t)hot->spots.count;
	*spot = &hot->spots.items[*last - 1];
	return NULL;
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

	struct spot *spot;

	TRY(find_spot(hot, item->leaf.site, event, &spot));
	cost_add(&spot->cost, &cost);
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

static int by_offset(const void *a, const void *b)
{
	return compare_u64(((const struct spot *)a)->key, ((const struct spot *)b)->key);
}

static struct sonde_error *gather_by_function(struct hot_spots *hot)
{
	vec_each(spot, &hot->spots)
		spot->key = spot->site->function->index;
	TRY_ALLOC(vec_sort_by_key(&hot->spots));
	for (size_t first = 0, end = 0; first < hot->spots.count; first = end) {
		struct spot *spots = hot->spots.items;
		const struct function *function = spots[first].site->function;

		for (; end < hot->spots.count && spots[end].key == function->index; end++)
			spots[end].key = spots[end].site->offset;
		qsort(spots + first, end - first, sizeof *spots, by_offset);
		TRY_ALLOC(vec_push(&hot->functions,
				   (struct hot_function){ function, spots + first, end - first }));
	}
	return NULL;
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
	vec_free(&hot->last_by_site);
	drop_unsampled_events(hot);
	TRY(gather_by_function(hot));
	vec_each(function, &hot->functions)
		weigh(hot, function, periods);
	vec_sort(&hot->functions, hottest_first);
	return NULL;
}

void hot_spots_free(struct hot_spots *hot)
{
	vec_free(&hot->spots);
	vec_free(&hot->last_by_site);
	vec_free(&hot->events);
	vec_free(&hot->functions);
}
