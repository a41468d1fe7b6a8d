#include "analysis/profile.h"

#include "analysis/interner.h"
#include "base/parallel.h"

static struct sonde_error *add_events_up_to(struct profile *profile, size_t index)
{
	while (profile->events.count <= index) {
		TRY_ALLOC(vec_push(&profile->events, (struct event_profile){ 0 }));
		TRY(trie_init(&profile->events.items[profile->events.count - 1].stacks));
	}
	return NULL;
}

static struct sonde_error *see_site(struct profile *profile, uint32_t number, struct seen_site seen)
{
	while (profile->sites.count <= number)
		TRY_ALLOC(vec_push(&profile->sites, (struct seen_site){ 0 }));
	if (!profile->sites.items[number].site)
		profile->sites.items[number] = seen;
	return NULL;
}

/* A site's number is twice its index. JIT code gets an odd number in each process instead. */
static inline struct sonde_error *number_site(struct profile *profile, struct seen_site seen,
					      uint32_t *number)
{
	*number = seen.site->index * 2;
	if (!seen.pid)
		return NULL;

	struct table_slot *own =
		table_insert(&profile->own_sites, (uint64_t)*number << 32 | (uint32_t)seen.pid);

	TRY_ALLOC(own);
	own->number = own->number ?: profile->own_sites.count * 2 - 1;
	*number = (uint32_t)own->number;
	return NULL;
}

static inline struct sonde_error *descend(struct profile *profile, struct trie *stacks,
					  struct seen_site seen, bool is_bare, uint32_t *node)
{
	size_t known = stacks->nodes.count;
	uint32_t number;

	TRY(number_site(profile, seen, &number));
	TRY(trie_descend(stacks, number << 1 | is_bare, node));
	return *node < known ? NULL : see_site(profile, number, seen);
}

static bool is_omitted(const struct profile *profile, const struct site *site)
{
	return profile->omits_unnamed && !site->function->symbol;
}

static size_t depth_kept(const struct profile *profile, const struct item *item)
{
	if (profile->omits_stacks || !has_stacks(&item->event->attr))
		return 0;
	return MIN(item->depth, profile->max_stack ?: SIZE_MAX);
}

static struct sonde_error *find_context(struct event_profile *event, uint32_t context,
					uint32_t *node)
{
	while (event->contexts.count <= context)
		TRY_ALLOC(vec_push(&event->contexts, 0));
	if (!event->contexts.items[context])
		TRY(trie_add(&event->stacks, 0, context, &event->contexts.items[context]));
	*node = event->contexts.items[context];
	return NULL;
}

struct sonde_error *profile_add(struct profile *profile, const struct item *item, uint32_t context)
{
	return is_sample(item) ? profile_add_as(profile, item, context, item->sample.period) : NULL;
}

struct sonde_error *profile_add_as(struct profile *profile, const struct item *item,
				   uint32_t context, uint64_t period)
{
	if (is_omitted(profile, item->leaf.site))
		return NULL;
	TRY(add_events_up_to(profile, item->event->index));

	struct event_profile *event = &profile->events.items[item->event->index];
	struct weight weight = { profile->counts_samples ? 1 : period, 1 };
	size_t depth = depth_kept(profile, item);
	uint32_t node = 0;

	weight_add(&event->recorded, weight);
	if (is_filtered_out(item))
		return NULL;
	TRY(find_context(event, context, &node));
	for (size_t i = depth; i--;)
		if (!is_omitted(profile, item->frames[i].site))
			TRY(descend(profile, &event->stacks, seen_at(item, &item->frames[i]), false,
				    &node));
	if (!depth || item->frames[0].site != item->leaf.site)
		TRY(descend(profile, &event->stacks, seen_at(item, &item->leaf), true, &node));
	weight_add(&event->stacks.nodes.items[node].weight, weight);
	weight_add(&event->taken, weight);
	event->split.in[state_at(item->leaf.site->function)] += weight.period;
	return NULL;
}

static const uint32_t *known_context(const struct profile *profile, size_t index, uint32_t context)
{
	const struct event_profile *event = profile_of(profile, index);

	return context < event->contexts.count ? &event->contexts.items[context] : NULL;
}

static struct sonde_error *add_lone(struct profile *profile, const struct lone_sample *sample,
				    uint32_t context)
{
	struct weight weight = { profile->counts_samples ? 1 : sample->period, 1 };
	uint32_t node;

	if (is_omitted(profile, sample->leaf.site))
		return NULL;
	TRY(add_events_up_to(profile, sample->event));

	struct event_profile *event = &profile->events.items[sample->event];

	TRY(find_context(event, context, &node));
	TRY(descend(profile, &event->stacks, sample->leaf, true, &node));
	weight_add(&event->stacks.nodes.items[node].weight, weight);
	weight_add(&event->recorded, weight);
	weight_add(&event->taken, weight);
	if (!profile->keeps_addresses)
		return NULL;
	return address_sums_add(&event->by_address,
				(struct address_sum){ sample->address, weight.period, 1, node });
}

struct sonde_error *profile_add_lone(struct profile *profile, const struct lone_sample *samples,
				     const uint32_t *contexts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const uint32_t *node = known_context(profile, samples[i].event, contexts[i]);

		/* A context's first leaf is the node after it. */
		if (node)
			prefetch_bytes((const char *)&profile->events.items[samples[i].event]
					       .stacks.nodes.items[*node],
				       2 * sizeof(struct trie_node) - 1);
	}
	for (size_t i = 0; i < count; i++)
		TRY(add_lone(profile, &samples[i], contexts[i]));
	return NULL;
}

static struct sonde_error *sort_addresses_of(void *context, size_t event, size_t thread)
{
	struct profile *profile = context;

	(void)thread;
	return address_sums_sort(&profile->events.items[event].by_address);
}

struct sonde_error *profile_sort_addresses(struct profile *profile)
{
	return parallel_for(profile->events.count, usable_threads(), sort_addresses_of, profile);
}

void profile_free(struct profile *profile)
{
	vec_each(event, &profile->events) {
		trie_free(&event->stacks);
		vec_free(&event->contexts);
		vec_free(&event->by_address.all);
	}
	vec_free(&profile->events);
	vec_free(&profile->sites);
	table_free(&profile->own_sites);
}

const struct event_profile *profile_of(const struct profile *profile, size_t event)
{
	static const struct event_profile unsampled;

	return event < profile->events.count ? &profile->events.items[event] : &unsampled;
}

struct sonde_error *profile_call_tree(const struct profile *profile, size_t event,
				      struct call_tree *tree)
{
	const struct trie *stacks = &profile_of(profile, event)->stacks;
	AUTO_FREE uint32_t *calls = calloc(stacks->nodes.count + 1, sizeof *calls);

	TRY(call_tree_init(tree));
	TRY_ALLOC(calls);
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		if (is_context(node))
			continue;

		const struct site *site = site_of(profile, node)->site;

		calls[i] = calls[caller_node(stacks, node)];
		for (size_t scope = site->scope_count; scope--;)
			TRY(call_tree_descend(tree, site->scopes[scope].function, &calls[i]));
		tree->nodes.items[calls[i]].self += node->weight.period;
	}
	return NULL;
}
