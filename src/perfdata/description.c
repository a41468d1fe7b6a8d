#include "perfdata/description.h"

#include <inttypes.h>

#include "perfdata/event_names.h"

enum {
	MAX_JOINED_SIZE = MiB(128),
	MAX_REVISIONS = 64, /* recorders make two or three, and each goes through all events */
};

void description_free(struct description *description)
{
	catalog_free(&description->catalog);
	features_free(&description->features);
	buffer_free(&description->kernel_symbols);
	buffer_free(&description->trace_info);
	buffer_free(&description->joined);
}

struct sonde_error *description_complete(struct description *description)
{
	if (!description->has_new_events || description->revisions == MAX_REVISIONS)
		return NULL;
	description->revisions++;
	description->has_new_events = false;
	features_group_events(&description->features, &description->catalog);
	return features_name_events(&description->features, &description->catalog);
}

static struct sonde_error *add_event(struct description *description,
				     const struct perf_event_attr *attr, struct cursor ids)
{
	struct catalog *catalog = &description->catalog;

	TRY(catalog_add(catalog, attr, NULL));
	while (cursor_left(&ids) >= sizeof(uint64_t))
		TRY(catalog_add_id(catalog, catalog->events.count - 1, take_u64(&ids)));
	description->has_new_events = true;
	return NULL;
}

static struct sonde_error *replace(struct buffer *kept, struct cursor body)
{
	kept->size = 0;
	if (body.pos)
		put_bytes(kept, body.pos, cursor_left(&body));
	return buffer_check(kept);
}

static bool is_known_feature(uint64_t feature)
{
	return (feature && feature <= FEATURE_LAST_OF_PERF) ||
	       (feature >= FEATURE_SIMPLEPERF_FILES && feature <= FEATURE_LAST_OF_SIMPLEPERF);
}

static struct sonde_error *set_feature(struct description *description, uint64_t feature,
				       struct cursor body)
{
	description->unknown_features += !is_known_feature(feature);
	if (feature >= FEATURE_LIMIT)
		return NULL;
	description->features.present[feature / 64] |= BIT(feature % 64);
	return replace(&description->features.bodies[feature], body);
}

static struct cursor section_cursor(struct cursor file, struct section section)
{
	take_bytes(&file, section.offset);
	return take_cursor(&file, section.size);
}

static struct cursor take_section(struct cursor file, struct cursor *table)
{
	struct section section;

	take_copy(table, &section, sizeof section);
	return table->overrun ? *table : section_cursor(file, section);
}

static struct sonde_error *read_attrs(struct description *description,
				      const struct file_header *header, struct cursor file)
{
	struct cursor attrs = section_cursor(file, header->attrs);
	size_t budget = cursor_left(&file); /* or each could claim the whole file for its ids */

	do {
		struct cursor entry = take_cursor(&attrs, header->attr_entry_size);
		struct perf_event_attr attr = take_attr(&entry);
		struct cursor ids = take_section(file, &entry);

		if (ids.overrun || cursor_left(&ids) > budget)
			return error_new(EBADMSG,
					 "its list of events, at offset %" PRIu64
					 ", is cut short or corrupt",
					 header->attrs.offset);
		budget -= cursor_left(&ids);
		TRY(add_event(description, &attr, ids));
	} while (cursor_left(&attrs));
	return NULL;
}

static struct sonde_error *read_features(struct description *description,
					 const struct file_header *header, struct cursor file,
					 struct cursor table)
{
	size_t budget = cursor_left(&file);

	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(header->features[feature / 64] & BIT(feature % 64)))
			continue;

		struct cursor body = take_section(file, &table);

		if (body.overrun || cursor_left(&body) > budget) {
			description->is_cut_short = true;
			continue;
		}
		budget -= cursor_left(&body);
		TRY(set_feature(description, feature, body));
	}
	return NULL;
}

/* Or records come next: a record's header, read as an offset, would be far beyond any file. */
static bool starts_with_section(struct cursor file, struct cursor table)
{
	struct cursor first = take_section(file, &table);

	return !first.overrun && first.pos >= table.pos;
}

struct sonde_error *description_read_file(struct description *description,
					  const struct file_header *header, struct cursor file,
					  struct section *records)
{
	struct cursor table = file;

	TRY(read_attrs(description, header, file));
	*records = header->data;
	take_bytes(&table, records->offset);
	take_bytes(&table, records->size);
	description->is_unfinished = !records->size && !starts_with_section(file, table);
	description->is_cut_short = table.overrun;
	if (description->is_unfinished)
		records->size = UINT64_MAX;
	else
		TRY(read_features(description, header, file, table));
	return description_complete(description);
}

static struct sonde_error *read_feature_record(struct description *description, struct cursor body)
{
	uint64_t feature = take_u64(&body);

	/* Any other empty one closes the list. */
	if (!cursor_left(&body) && feature != FEATURE_BRANCH_STACK && feature != FEATURE_STAT)
		return NULL;
	description->has_new_events |=
		feature == FEATURE_EVENT_DESC || feature == FEATURE_GROUP_DESC;
	return set_feature(description, feature, body);
}

static struct sonde_error *update_event(struct description *description, struct cursor body)
{
	uint64_t kind = take_u64(&body);
	struct catalog_event *event = catalog_by_id(&description->catalog, take_u64(&body));
	const char *name = take_string(&body);

	if (kind != EVENT_UPDATE_NAME || !event || !*name)
		return NULL;
	TRY(description_complete(description)); /* or it would undo this later */
	return catalog_rename(event, name);
}

static struct sonde_error *add_ids(struct catalog *catalog, struct cursor body)
{
	for (uint64_t count = take_u64(&body); count && cursor_left(&body); count--) {
		uint64_t index = take_u64(&body), id = take_u64(&body);

		if (index < catalog->events.count && !body.overrun)
			TRY(catalog_add_id(catalog, index, id));
	}
	return NULL;
}

static struct sonde_error *set_tracing_data(struct description *description, struct cursor data)
{
	description->has_new_events = true;
	return set_feature(description, FEATURE_TRACING_DATA, data);
}

/* These may be too large for one record. */
static struct sonde_error *read_simpleperf_record(struct description *description, uint32_t type,
						  struct cursor body)
{
	switch (type) {
	case RECORD_SIMPLEPERF_KERNEL_SYMBOLS:
		return replace(&description->kernel_symbols, take_cursor(&body, take_u32(&body)));
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return set_tracing_data(description, take_cursor(&body, take_u32(&body)));
	case RECORD_SIMPLEPERF_EVENT_IDS:
		return add_ids(&description->catalog, body);
	default:
		return NULL;
	}
}

static struct sonde_error *read_joined_record(struct description *description)
{
	AUTO_BUFFER struct buffer joined = description->joined;
	struct cursor record = cursor_over(joined.data, joined.size);
	struct perf_event_header header;

	description->joined = (struct buffer){ 0 };
	take_copy(&record, &header, sizeof header);
	return read_simpleperf_record(description, header.type, record);
}

bool description_wants(const struct perf_event_header *record)
{
	return record_describes_file(record) || record->type == RECORD_AUXTRACE_INFO ||
	       record->type == RECORD_TIME_CONV ||
	       (record->type >= RECORD_SIMPLEPERF_KERNEL_SYMBOLS &&
		record->type <= RECORD_SIMPLEPERF_EVENT_IDS) ||
	       record->type == RECORD_SIMPLEPERF_TRACING_DATA;
}

struct sonde_error *description_read_record(struct description *description,
					    const struct perf_event_header *record,
					    struct cursor payload)
{
	struct cursor body = record_body(record);
	struct perf_event_attr attr;

	switch (record->type) {
	case RECORD_ATTR:
		attr = take_attr(&body);
		return body.overrun ? record_too_short(record)
				    : add_event(description, &attr, body);
	case RECORD_FEATURE:
		return read_feature_record(description, body);
	case RECORD_EVENT_UPDATE:
		return update_event(description, body);
	case RECORD_TRACING_DATA:
		return set_tracing_data(description, payload);
	case RECORD_AUXTRACE_INFO:
		description->trace_type = take_u32(&body);
		take_u32(&body);
		return replace(&description->trace_info, body);
	case RECORD_TIME_CONV:
		description->trace_clock = take_trace_clock(&body);
		return NULL;
	case RECORD_SIMPLEPERF_SPLIT:
		if (description->joined.size > MAX_JOINED_SIZE)
			return error_new(EBADMSG, "a split record grows too large");
		put_bytes(&description->joined, body.pos, cursor_left(&body));
		return buffer_check(&description->joined);
	case RECORD_SIMPLEPERF_SPLIT_END:
		return read_joined_record(description);
	default:
		return read_simpleperf_record(description, record->type, body);
	}
}
