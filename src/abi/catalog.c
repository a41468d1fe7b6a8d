#include "abi/catalog.h"

#include "abi/event_name.h"
#include "abi/sample.h"

enum {
	MAX_EVENTS = 1 << 15, /* a kernel has a few thousand tracepoints */
	MAX_IDS = 1 << 23,
};

struct sonde_error *catalog_add(struct catalog *catalog, const struct perf_event_attr *attr,
				const char *name)
{
	AUTO_BUFFER struct buffer described = { 0 };
	size_t index = catalog->events.count;
	struct catalog_event event = { .attr = *attr, .index = index, .leader = index };

	if (index == MAX_EVENTS)
		return error_new(EBADMSG, "it has more than %d events", MAX_EVENTS);
	if (!name)
		event_name_describe(attr, &described);
	TRY_ALLOC(vec_reserve(&catalog->events, 1));
	TRY(catalog_rename(&event, name ?: buffer_text(&described)));
	event.is_named = name;
	catalog->events.items[catalog->events.count++] = event;
	return NULL;
}

struct sonde_error *catalog_add_id(struct catalog *catalog, size_t index, uint64_t id)
{
	if (id == TABLE_FREE)
		return error_new(EBADMSG, "an event has the impossible id -1");
	if (++catalog->id_count > MAX_IDS)
		return error_new(EBADMSG, "its events have more than %d ids", MAX_IDS);

	struct table_slot *slot = table_insert(&catalog->index_by_id, id);

	TRY_ALLOC(slot && vec_push(&catalog->events.items[index].ids, id));
	slot->number = index;
	return NULL;
}

struct sonde_error *catalog_rename(struct catalog_event *event, const char *name)
{
	char *copy = strdup(name);

	TRY_ALLOC(copy);
	free(event->name);
	event->name = copy;
	event->is_named = true;
	return NULL;
}

void catalog_free(struct catalog *catalog)
{
	vec_each(event, &catalog->events) {
		free(event->name);
		vec_free(&event->ids);
	}
	vec_free(&catalog->events);
	table_free(&catalog->index_by_id);
}

struct catalog_event *catalog_by_id(const struct catalog *catalog, uint64_t id)
{
	/* Records that a recorder makes up carry the id 0. */
	if (catalog->events.count <= 1 || id == 0)
		return catalog->events.count ? catalog->events.items : NULL;

	const struct table_slot *slot = table_find(&catalog->index_by_id, id);

	return slot ? &catalog->events.items[slot->number] : NULL;
}

struct catalog_event *catalog_by_record(const struct catalog *catalog,
					const struct perf_event_header *record)
{
	/* The events of one stream must all keep the id in the same place. */
	bool ambiguous = catalog->events.count > 1;

	return catalog_by_id(catalog,
			     ambiguous ? record_id(&catalog->events.items->attr, record) : 0);
}

struct catalog_event *catalog_owner(const struct catalog *catalog,
				    const struct perf_event_header *record)
{
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return catalog_by_id(catalog, 0);
	return catalog_by_record(catalog, record)
		       ?: (record->type == PERF_RECORD_SAMPLE ? NULL : catalog_by_id(catalog, 0));
}

uint64_t catalog_time(const struct catalog *catalog, const struct perf_event_header *record)
{
	const struct catalog_event *event = catalog_owner(catalog, record);

	if (!event || !event->attr.sample_id_all || record->type >= RECORD_FIRST_USER_TYPE)
		return 0;

	uint64_t time = record_time(&event->attr, record);

	return time == UINT64_MAX ? 0 : time;
}

bool catalog_samples(const struct catalog *catalog, uint64_t field)
{
	vec_each(event, &catalog->events)
		if (event->attr.sample_type & field)
			return true;
	return false;
}

uint64_t catalog_unused_id(const struct catalog *catalog, uint64_t least)
{
	while (table_find(&catalog->index_by_id, least))
		least++;
	return least;
}
