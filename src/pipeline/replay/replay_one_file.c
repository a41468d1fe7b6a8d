#include "pipeline/replay/replay_one_file.h"

#include "base/hash.h"
#include "pipeline/replay/replay_pieces.h"

#define MOST_OVERLAP (100 * NS_PER_MS) /* perf's pieces end at another time for each CPU */

struct union_of_pieces {
	struct catalog *catalog;
	struct buffer *build_ids;
	struct table listed; /* the hashes of those, by that of the path */
	uint64_t kernel, last;
};

static void union_free(struct union_of_pieces *all)
{
	table_free(&all->listed);
}

static struct sonde_error *conflict(const char *why)
{
	return error_new(ENOTSUP, "%s", why);
}

static bool has_same_samples(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->sample_type == b->sample_type && a->sample_id_all == b->sample_id_all &&
	       a->branch_sample_type == b->branch_sample_type &&
	       (a->sample_type & PERF_SAMPLE_PERIOD || a->sample_period == b->sample_period);
}

static bool has_same_events(const struct catalog *a, const struct catalog *b)
{
	if (a->events.count != b->events.count)
		return false;
	vec_each(event, &a->events) {
		const struct catalog_event *other = &b->events.items[event->index];

		if (!equal(event->name, other->name) ||
		    !has_same_samples(&event->attr, &other->attr))
			return false;
	}
	return true;
}

static struct sonde_error *add_ids(struct catalog *catalog, const struct catalog_event *event)
{
	vec_each(id, &event->ids) {
		const struct table_slot *known = table_find(&catalog->index_by_id, *id);

		if (known && known->number != event->index)
			return conflict("its events have the ids of others");
		TRY(known ? NULL : catalog_add_id(catalog, event->index, *id));
	}
	return NULL;
}

static struct sonde_error *add_build_ids(struct union_of_pieces *all, const struct buffer *listed)
{
	for (struct cursor list = cursor_over(listed->data, listed->size); cursor_left(&list);) {
		const uint8_t *start = list.pos;
		struct build_id_entry entry = take_build_id_entry(&list);
		uint64_t id = hash_bytes(1, entry.id.bytes, entry.id.size);
		struct table_slot *known =
			table_insert(&all->listed, hash_bytes(0, entry.path, strlen(entry.path)));

		TRY_ALLOC(known);
		if (known->number && known->number != id)
			return error_new(ENOTSUP, "it has another build of %s", entry.path);
		if (!known->number && !list.overrun)
			put_bytes(all->build_ids, start, (size_t)(list.pos - start));
		known->number = id;
	}
	return buffer_check(all->build_ids);
}

static struct sonde_error *add_piece(struct union_of_pieces *all, const struct piece *piece,
				     const struct piece *first)
{
	bool has_same_clock =
		piece->host == first->host && piece->wall_offset == first->wall_offset;

	if (piece->by_sonde != first->by_sonde)
		return conflict("only one is sonde's own");
	if ((piece->first && !has_same_clock) || !may_be_same(piece->kernel, all->kernel))
		return conflict("it is of another machine, boot or clock");
	if (!has_same_events(&piece->events, &first->events))
		return conflict("it has other events, or other fields in its samples");
	if (catalog_samples(&piece->events, PERF_SAMPLE_READ))
		return conflict("its samples hold running counts");
	if (piece->first && piece->first + MOST_OVERLAP < all->last)
		return conflict("it was recorded at the same time as another");
	all->kernel = all->kernel ?: piece->kernel;
	all->last = MAX(all->last, piece->last);
	vec_each(event, &piece->events.events)
		TRY(add_ids(all->catalog, event));
	return add_build_ids(all, &piece->build_ids);
}

struct sonde_error *describe_as_one_file(const struct replay *replay, struct catalog *catalog,
					 struct buffer *build_ids)
{
	const struct piece *first = replay->pieces->all.items;
	CLEANUP(union_free) struct union_of_pieces all = { catalog, build_ids };

	vec_each(piece, &replay->pieces->all) {
		struct sonde_error *error = add_piece(&all, piece, first);

		if (error)
			return error_wrap(
				error,
				"one perf.data cannot hold them all, as the other formats "
				"can: %s does not go with %s",
				piece->path, first->path);
	}
	return NULL;
}
