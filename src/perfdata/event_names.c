#include "perfdata/event_names.h"

#include <stdio.h>

#include "base/hash.h"
#include "perfdata/simpleperf.h"

/* The first name that the features give to each type and config. */
struct glossary {
	struct table offset_by_key;
	struct buffer names;
};

static struct sonde_error *name_as_described(struct cursor body, struct catalog *catalog)
{
	uint32_t count = take_u32(&body);
	uint32_t attr_size = take_u32(&body);

	for (uint32_t i = 0; i < count && i < catalog->events.count && !body.overrun; i++) {
		take_bytes(&body, attr_size);

		uint32_t id_count = take_u32(&body);
		const char *name = take_sized_string(&body);
		struct cursor ids = take_cursor(&body, (uint64_t)id_count * sizeof(uint64_t));
		struct catalog_event *event = id_count ? catalog_by_id(catalog, take_u64(&ids))
						       : &catalog->events.items[i];

		if (event && *name && !body.overrun)
			TRY(catalog_rename(event, name));
	}
	return NULL;
}

static void glossary_free(struct glossary *glossary)
{
	table_free(&glossary->offset_by_key);
	buffer_free(&glossary->names);
}

static uint64_t key_of(uint32_t type, uint64_t config)
{
	return hash_bytes(hash_mix(0, type), &config, sizeof config);
}

static struct sonde_error *add_name(struct glossary *glossary, uint32_t type, uint64_t config,
				    const char *name)
{
	if (table_find(&glossary->offset_by_key, key_of(type, config)))
		return NULL;

	struct table_slot *slot = table_insert(&glossary->offset_by_key, key_of(type, config));

	TRY_ALLOC(slot);
	slot->number = glossary->names.size;
	put_string(&glossary->names, name);
	return buffer_check(&glossary->names);
}

static struct sonde_error *add_format(struct glossary *glossary, const char *system,
				      struct cursor format)
{
	char start[320] = "", event[256], name[512];
	char *id;

	take_copy(&format, start, MIN(cursor_left(&format), sizeof start - 1));
	if (sscanf(start, "name: %255s", event) != 1 || !(id = strstr(start, "\nID: ")))
		return NULL;
	snprintf(name, sizeof name, "%.250s:%s", system, event);
	return add_name(glossary, PERF_TYPE_TRACEPOINT, strtoull(id + strlen("\nID: "), NULL, 10),
			name);
}

static struct sonde_error *add_system(struct glossary *glossary, const char *system,
				      struct cursor *data)
{
	for (uint32_t count = take_u32(data); count && !data->overrun; count--)
		TRY(add_format(glossary, system, take_cursor(data, take_u64(data))));
	return NULL;
}

static struct sonde_error *add_tracepoints(struct glossary *glossary, struct cursor data)
{
	take_string(&data);   /* the magic and the version */
	take_bytes(&data, 6); /* byte order, and the sizes of a long and of a page */
	for (int header = 0; header < 2; header++) {
		take_string(&data);
		take_bytes(&data, take_u64(&data));
	}
	TRY(add_system(glossary, "ftrace", &data));
	for (uint32_t systems = take_u32(&data); systems && !data.overrun; systems--)
		TRY(add_system(glossary, take_string(&data), &data));
	return NULL;
}

/* Its lines are "name,type,config". The ABI's own events keep the names that perf gives them. */
static struct sonde_error *add_simpleperf_list(struct glossary *glossary, const char *list)
{
	AUTO_FREE char *copy = strdup(list);

	TRY_ALLOC(copy);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, ",");
		uint64_t type = strtoull(strsep(&line, ",") ?: "", NULL, 10);

		if (*name && line && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_SOFTWARE &&
		    type != PERF_TYPE_HW_CACHE)
			TRY(add_name(glossary, (uint32_t)type, strtoull(line, NULL, 10), name));
	}
	return NULL;
}

static bool are_all_named(const struct catalog *catalog)
{
	vec_each(event, &catalog->events)
		if (!event->is_named)
			return false;
	return true;
}

struct sonde_error *features_name_events(const struct features *features, struct catalog *catalog)
{
	CLEANUP(glossary_free) struct glossary glossary = { 0 };

	TRY(name_as_described(feature_body(features, FEATURE_EVENT_DESC), catalog));
	if (are_all_named(catalog))
		return NULL;
	TRY(add_tracepoints(&glossary, feature_body(features, FEATURE_TRACING_DATA)));
	TRY(add_simpleperf_list(&glossary, simpleperf_info(features, "event_type_info")));
	vec_each(event, &catalog->events) {
		const struct table_slot *slot = table_find(
			&glossary.offset_by_key, key_of(event->attr.type, event->attr.config));

		if (slot && !event->is_named)
			TRY(catalog_rename(event, glossary.names.data + slot->number));
	}
	return NULL;
}

void features_group_events(const struct features *features, struct catalog *catalog)
{
	struct cursor body = feature_body(features, FEATURE_GROUP_DESC);
	size_t next = 0;

	for (uint32_t count = take_u32(&body); count && !body.overrun; count--) {
		take_sized_string(&body);

		size_t leader = take_u32(&body);
		size_t end = leader + take_u32(&body);

		if (leader < next || end > catalog->events.count)
			continue;
		for (next = leader; next < end; next++)
			catalog->events.items[next].leader = leader;
	}
}
