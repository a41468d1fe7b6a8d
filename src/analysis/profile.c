#include "analysis/profile.h"

static struct sonde_error *add_events_up_to(struct profile *profile, size_t index)
{
	while (profile->events.count <= index) {
		TRY_ALLOC(vec_push(&profile->events, (struct event_profile){ 0 }));
		TRY(call_tree_init(&profile->events.items[profile->events.count - 1].tree));
	}
	return NULL;
}

struct sonde_error *profile_add(void *context, const struct item *item)
{
	struct profile *profile = context;
	uint32_t node = 0;

	if (!is_sample(item) || is_filtered_out(item))
		return NULL;
	TRY(add_events_up_to(profile, item->event->index));

	struct event_profile *event = &profile->events.items[item->event->index];

	for (size_t i = item->depth; i-- > 1;)
		TRY(call_tree_descend(&event->tree, item->frames[i].function, &node));
	TRY(call_tree_descend(&event->tree, item->leaf.function, &node));
	event->tree.nodes.items[node].self += item->sample.period;
	event->period += item->sample.period;
	event->samples++;
	return NULL;
}

void profile_free(struct profile *profile)
{
	vec_each(event, &profile->events)
		call_tree_free(&event->tree);
	vec_free(&profile->events);
}
