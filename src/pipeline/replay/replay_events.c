#include "pipeline/replay/replay_events.h"

typedef bool event_test(const struct catalog_event *a, const struct catalog_event *b);

static bool has_same_name(const struct catalog_event *a, const struct catalog_event *b)
{
	return equal(a->name, b->name);
}

/* The names of generic events differ in the modifiers that recorders chose to add. */
static bool counts_the_same(const struct catalog_event *a, const struct catalog_event *b)
{
	const struct perf_event_attr *left = &a->attr, *right = &b->attr;

	return (left->type == PERF_TYPE_HARDWARE || is_clock(left)) && left->type == right->type &&
	       left->config == right->config && left->exclude_user == right->exclude_user &&
	       left->exclude_kernel == right->exclude_kernel;
}

/* Which of the profile's events those of a piece are. It has indexes, as events move. */
struct matches {
	struct table by_own; /* the profile's index, by the piece's */
	struct table taken;  /* the set of those, as two events of a piece are never one */
};

static void matches_free(struct matches *matches)
{
	table_free(&matches->by_own);
	table_free(&matches->taken);
}

static struct sonde_error *add_match(struct matches *matches, const struct catalog_event *own,
				     struct catalog_event *match)
{
	struct table_slot *slot = table_insert(&matches->by_own, own->index);

	TRY_ALLOC(slot && table_insert(&matches->taken, match->index));
	slot->number = match->index;
	if (has_stacks(&own->attr) && !has_stacks(&match->attr))
		match->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	return NULL;
}

/* Each search starts at the event's own index, as most files have the same list. */
static struct sonde_error *match_by(event_test *test, const struct catalog *all,
				    const struct piece *piece, struct matches *matches)
{
	size_t count = all->events.count;

	vec_each(own, &piece->events.events) {
		for (size_t i = 0; i < count && !table_find(&matches->by_own, own->index); i++) {
			struct catalog_event *other = &all->events.items[(own->index + i) % count];

			if (test(other, own) && !table_find(&matches->taken, other->index))
				TRY(add_match(matches, own, other));
		}
	}
	return NULL;
}

/* It adds the events that the profile lacks. */
static struct sonde_error *match_events(struct replay *replay, const struct piece *piece,
					struct matches *matches)
{
	const struct catalog *all = reader_catalog(replay->reader);

	TRY(match_by(has_same_name, all, piece, matches));
	TRY(match_by(counts_the_same, all, piece, matches));
	vec_each(own, &piece->events.events) {
		if (table_find(&matches->by_own, own->index))
			continue;
		TRY(reader_add_event(replay->reader, &own->attr, own->name, 0));
		TRY(add_match(matches, own, &all->events.items[all->events.count - 1]));
	}
	return NULL;
}

struct sonde_error *join_events(struct replay *replay)
{
	vec_each(piece, &replay->pieces->all) {
		CLEANUP(matches_free) struct matches matches = { 0 };

		TRY(match_events(replay, piece, &matches));
	}
	return NULL;
}

/* A sink reads a sample's registers and counters by its event's attr. */
static struct sonde_error *find_variant(struct pieces *pieces, const struct perf_event_attr *attr,
					const struct catalog_event **event)
{
	struct catalog_event *new;

	if (!memcmp(&(*event)->attr, attr, sizeof *attr))
		return NULL;
	vec_each(variant, &pieces->variants) {
		if ((*variant)->index == (*event)->index &&
		    !memcmp(&(*variant)->attr, attr, sizeof *attr)) {
			*event = *variant;
			return NULL;
		}
	}
	TRY_ALLOC(vec_reserve(&pieces->variants, 1) && (new = malloc(sizeof *new)));
	*new = **event;
	new->attr = *attr;
	*event = pieces->variants.items[pieces->variants.count++] = new;
	return NULL;
}

struct sonde_error *list_events_of(struct replay *replay, const struct piece *piece,
				   event_list *events)
{
	const struct catalog *all = reader_catalog(replay->reader);
	CLEANUP(matches_free) struct matches matches = { 0 };

	TRY(match_events(replay, piece, &matches));
	events->count = 0;
	vec_each(own, &piece->events.events) {
		const struct catalog_event *event =
			&all->events.items[table_find(&matches.by_own, own->index)->number];

		TRY(find_variant(replay->pieces, &own->attr, &event));
		TRY_ALLOC(vec_push(events, event));
	}
	return NULL;
}
