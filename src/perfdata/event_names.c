#include "perfdata/event_names.h"

#include <stdio.h>

#include "perfdata/simpleperf.h"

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

static struct sonde_error *name_by_config(struct catalog *catalog, uint32_t type, uint64_t config,
					  const char *name)
{
	vec_each(event, &catalog->events)
		if (event->attr.type == type && event->attr.config == config && !event->is_named)
			TRY(catalog_rename(event, name));
	return NULL;
}

static struct sonde_error *name_by_format(struct catalog *catalog, const char *system,
					  struct cursor format)
{
	char start[320] = "", event[256], name[512];
	char *id;

	take_copy(&format, start, MIN(cursor_left(&format), sizeof start - 1));
	if (sscanf(start, "name: %255s", event) != 1 || !(id = strstr(start, "\nID: ")))
		return NULL;
	snprintf(name, sizeof name, "%.250s:%s", system, event);
	return name_by_config(catalog, PERF_TYPE_TRACEPOINT,
			      strtoull(id + strlen("\nID: "), NULL, 10), name);
}

static struct sonde_error *name_by_formats(struct catalog *catalog, const char *system,
					   struct cursor *data)
{
	for (uint32_t count = take_u32(data); count && !data->overrun; count--)
		TRY(name_by_format(catalog, system, take_cursor(data, take_u64(data))));
	return NULL;
}

static struct sonde_error *name_tracepoints(struct cursor data, struct catalog *catalog)
{
	take_string(&data);   /* the magic and the version */
	take_bytes(&data, 6); /* byte order, and the sizes of a long and of a page */
	for (int header = 0; header < 2; header++) {
		take_string(&data);
		take_bytes(&data, take_u64(&data));
	}
	TRY(name_by_formats(catalog, "ftrace", &data));
	for (uint32_t systems = take_u32(&data); systems && !data.overrun; systems--)
		TRY(name_by_formats(catalog, take_string(&data), &data));
	return NULL;
}

/* Its lines are "name,type,config". The ABI's own events keep the names that perf gives them. */
static struct sonde_error *name_as_simpleperf(const char *list, struct catalog *catalog)
{
	AUTO_FREE char *copy = strdup(list);

	TRY_ALLOC(copy);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, ",");
		uint64_t type = strtoull(strsep(&line, ",") ?: "", NULL, 10);

		if (*name && line && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_SOFTWARE &&
		    type != PERF_TYPE_HW_CACHE)
			TRY(name_by_config(catalog, (uint32_t)type, strtoull(line, NULL, 10),
					   name));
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
	TRY(name_as_described(feature_body(features, FEATURE_EVENT_DESC), catalog));
	if (are_all_named(catalog))
		return NULL;
	TRY(name_tracepoints(feature_body(features, FEATURE_TRACING_DATA), catalog));
	return name_as_simpleperf(simpleperf_info(features, "event_type_info"), catalog);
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
