#include "perfdata/format.h"

enum {
	MISC_HAS_BUILD_ID_SIZE = 1 << 15,
};

void features_free(struct features *features)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		buffer_free(&features->bodies[i]);
}

void put_sized_string(struct buffer *out, const char *text)
{
	size_t length = strlen(text);
	size_t size = align8(length + 1);

	put_u32(out, (uint32_t)size);
	put_text(out, text);
	put_repeated(out, 0, size - length);
}

const char *take_sized_string(struct cursor *cursor)
{
	struct cursor text = take_cursor(cursor, take_u32(cursor));

	return take_string(&text);
}

struct perf_event_attr take_attr(struct cursor *cursor)
{
	struct cursor start = *cursor;
	struct perf_event_attr attr = { 0 };

	take_u32(&start); /* type */

	uint32_t size = take_u32(&start) ?: PERF_ATTR_SIZE_VER0;
	const void *bytes = take_bytes(cursor, size);

	if (bytes)
		memcpy(&attr, bytes, MIN(size, sizeof attr));
	return attr;
}

/* A group's members follow their leader. 0 for an event that is no leader. */
static size_t group_size(const struct catalog *catalog, size_t leader)
{
	size_t end = leader;

	while (end < catalog->events.count && catalog->events.items[end].leader == leader)
		end++;
	return end - leader;
}

static void describe_groups(struct buffer *out, const struct catalog *catalog)
{
	uint32_t groups = 0;

	for (size_t i = 0; i < catalog->events.count; i++)
		groups += group_size(catalog, i) > 1;
	if (!groups)
		return;
	put_u32(out, groups);
	for (size_t i = 0; i < catalog->events.count; i++) {
		size_t size = group_size(catalog, i);

		if (size > 1) {
			put_sized_string(out, "{anon_group}");
			put_u32(out, (uint32_t)i);
			put_u32(out, (uint32_t)size);
		}
	}
}

void features_describe_events(struct features *features, const struct catalog *catalog)
{
	struct buffer *out = &features->bodies[FEATURE_EVENT_DESC];

	put_u32(out, (uint32_t)catalog->events.count);
	put_u32(out, catalog->events.items->attr.size);
	vec_each(event, &catalog->events) {
		put_bytes(out, &event->attr, event->attr.size);
		put_u32(out, (uint32_t)event->ids.count);
		put_sized_string(out, event->name);
		put_bytes(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	}
	describe_groups(&features->bodies[FEATURE_GROUP_DESC], catalog);
}

struct build_id_entry take_build_id_entry(struct cursor *cursor)
{
	struct perf_event_header header;
	struct build_id_entry entry;

	take_copy(cursor, &header, sizeof header);

	struct cursor body = take_cursor(cursor, (uint64_t)header.size - sizeof header);

	take_u32(&body); /* pid */
	take_copy(&body, entry.id.bytes, BUILD_ID_MAX_SIZE);

	uint8_t size = take_u8(&body);

	if (!(header.misc & MISC_HAS_BUILD_ID_SIZE) || size > BUILD_ID_MAX_SIZE)
		size = BUILD_ID_MAX_SIZE;
	entry.id.size = size;
	memset(entry.id.bytes + size, 0, BUILD_ID_MAX_SIZE - size);
	take_bytes(&body, 3);
	entry.in_kernel = record_in_kernel(&header);
	entry.path = take_string(&body);
	return entry;
}
