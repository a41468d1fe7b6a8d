#include "analysis/decay.h"

enum {
	SCALE = 64, /* a stack is dropped when it has faded to 1/SCALE of a mean sample */
};

struct sonde_error *decay_add(void *profile, const struct item *item)
{
	return is_sample(item) ? profile_add_as(profile, item, 0, item->sample.period * SCALE)
			       : NULL;
}

struct sonde_error *decay_snapshot(const struct profile *profile, struct profile *copy)
{
	profile_free(copy);
	vec_each(site, &profile->sites)
		TRY_ALLOC(vec_push(&copy->sites, *site));
	vec_each(event, &profile->events) {
		TRY_ALLOC(vec_push(&copy->events,
				   (struct event_profile){ event->taken, event->recorded }));

		struct trie *stacks = &copy->events.items[copy->events.count - 1].stacks;

		vec_each(node, &event->stacks.nodes)
			TRY_ALLOC(vec_push(&stacks->nodes, *node));
	}
	return NULL;
}

/* Marks the nodes that still have weight, or lead to some. */
static void fade(struct event_profile *event, uint64_t least, uint32_t *is_kept)
{
	event->taken = (struct weight){ 0 };
	for (size_t i = event->stacks.nodes.count; i-- > 1;) {
		struct trie_node *node = &event->stacks.nodes.items[i];

		node->weight.period -= (node->weight.period + 7) / 8;
		if (node->weight.period < least)
			node->weight = (struct weight){ 0 };
		weight_add(&event->taken, node->weight);
		is_kept[i] |= node->weight.period || is_context(node);
		is_kept[node->parent] |= is_kept[i];
	}
}

static struct sonde_error *decay_event(struct event_profile *event, bool to_zero)
{
	uint64_t mean = event->recorded.period / MAX(event->recorded.samples, 1);
	AUTO_FREE uint32_t *places = calloc(event->stacks.nodes.count + 1, sizeof *places);

	TRY_ALLOC(places);
	fade(event, to_zero ? UINT64_MAX : MAX(mean / SCALE, 1), places);
	places[0] = 0;

	CLEANUP(trie_free) struct trie old = event->stacks;

	TRY(trie_init(&event->stacks));
	for (size_t i = 1; i < old.nodes.count; i++) {
		const struct trie_node *node = &old.nodes.items[i];

		if (!places[i])
			continue;
		places[i] = places[node->parent];
		if (is_context(node)) {
			TRY(trie_add(&event->stacks, 0, node->key, &places[i]));
			event->contexts.items[node->key] = places[i];
		} else {
			TRY(trie_descend(&event->stacks, node->key, &places[i]));
		}
		event->stacks.nodes.items[places[i]].weight = node->weight;
	}
	return NULL;
}

struct sonde_error *decay(struct profile *profile, bool to_zero)
{
	vec_each(event, &profile->events)
		TRY(decay_event(event, to_zero));
	return NULL;
}
