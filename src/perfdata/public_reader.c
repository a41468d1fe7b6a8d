#include "perfdata/public_reader.h"

#include <fcntl.h>

#include "abi/sample.h"
#include "base/sized.h"

#define AUTO_READER CLEANUP(close_reader)

static void close_reader(struct sonde_reader **reader)
{
	sonde_reader_close(*reader);
}

static struct sonde_error *list_events(struct sonde_reader *reader)
{
	events_clear(&reader->events);
	vec_each(known, &reader_catalog(reader->file)->events) {
		struct event event = { .attr = known->attr, .leader = known->leader };

		event.attr.size = MIN(event.attr.size, sizeof event.attr);
		TRY_ALLOC(vec_reserve(&reader->events.list, 1));
		TRY_ALLOC(event.name = strdup(known->name));
		reader->events.list.items[reader->events.list.count++] = event;
	}
	reader->events_changed = false;
	return NULL;
}

/* NULL for a sample that is no event's. Other records need only the layout of their trailer. */
static const struct catalog_event *event_of(const struct sonde_reader *reader,
					    const struct perf_event_header *record)
{
	const struct catalog *catalog = reader_catalog(reader->file);

	if (record->type >= RECORD_FIRST_USER_TYPE)
		return catalog->events.items;
	return catalog_by_record(catalog, record)
		       ?: (record->type == PERF_RECORD_SAMPLE ? NULL : catalog->events.items);
}

static uint64_t time_of(const struct sonde_reader *reader, const struct perf_event_header *record)
{
	if (reader->in_file_order || record->type >= RECORD_FIRST_USER_TYPE)
		return 0;

	const struct catalog_event *event = event_of(reader, record);

	return event ? record_time(&event->attr, record) : 0;
}

/* Queues the file's next record, unless it only describes the recording. NULL at the end. */
static struct sonde_error *read_record(struct sonde_reader *reader,
				       const struct perf_event_header **record)
{
	TRY(reader_next(reader->file, record));
	reader->ended = !*record;
	if (reader->ended)
		return NULL;
	if (record_describes_file(*record)) {
		reader->events_changed = true;
		return NULL;
	}
	return order_add(&reader->order, *record, time_of(reader, *record));
}

/* Reads until some records can be delivered, or the file ends. */
static struct sonde_error *release_more(struct sonde_reader *reader)
{
	struct order *order = &reader->order;
	const struct perf_event_header *record;

	order_drop(order, reader->released);
	reader->released = reader->delivered = 0;
	if (!reader->in_file_order)
		reader_recycle(reader->file);
	else if (!order->waiting.count)
		reader_recycle_all(reader->file);
	do {
		TRY(read_record(reader, &record));
	} while (record && !reader->in_file_order && record->type != RECORD_FINISHED_ROUND);
	if (reader->events_changed)
		TRY(list_events(reader));
	if (reader->in_file_order) {
		reader->released = order->waiting.count;
		return NULL;
	}
	if (reader->ended)
		order_end(order);
	else
		order_end_round(order);
	return order_released(order, &reader->released);
}

static bool decode(struct sonde_reader *reader, const struct perf_event_header *header)
{
	const struct catalog_event *event = event_of(reader, header);

	if (!event)
		return false;
	reader->record.header = header;
	reader->record.event = event->index;

	struct sonde_error *error =
		sonde_sample_decode(&event->attr, header, &reader->record.sample);
	bool is_whole = !error;

	sonde_error_free(error);
	return is_whole;
}

struct sonde_error *sonde_reader_next(struct sonde_reader *reader,
				      const struct sonde_record **record)
{
	*record = NULL;
	while (!reader->ended || reader->delivered < reader->order.waiting.count) {
		if (reader->delivered == reader->released) {
			TRY(release_more(reader));
		} else if (decode(reader,
				  reader->order.waiting.items[reader->delivered++].record)) {
			*record = &reader->record;
			break;
		} else {
			reader->skipped_some = true;
		}
	}
	return NULL;
}

static bool has_times(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (event->attr.sample_type & PERF_SAMPLE_TIME)
			return true;
	return false;
}

/* A stream describes itself in records, which come before the kernel's. */
static struct sonde_error *read_description(struct sonde_reader *reader)
{
	const struct perf_event_header *record;

	do {
		TRY(read_record(reader, &record));
	} while (record && record->type >= RECORD_FIRST_USER_TYPE &&
		 record->type != RECORD_FINISHED_ROUND);
	TRY(list_events(reader));
	if (!reader->events.list.count)
		return error_new(EBADMSG, "it describes no events");
	reader->in_file_order |= !has_times(&reader->events);
	return NULL;
}

struct sonde_error *sonde_reader_open_fd(int fd, const struct sonde_reader_options *options,
					 struct sonde_reader **reader)
{
	AUTO_READER struct sonde_reader *opened = NULL;
	struct sonde_reader_options ours;

	*reader = NULL;
	TRY(sized_import(&ours, sizeof ours, options));
	if (ours.flags & ~(uint64_t)SONDE_FILE_ORDER)
		return error_new(EINVAL, "a flag is set that is not one of sonde_reader_flag");
	TRY_ALLOC(opened = calloc(1, sizeof *opened));
	opened->in_file_order = ours.flags & SONDE_FILE_ORDER;
	opened->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (opened->fd < 0)
		return error_errno("cannot use descriptor %d", fd);
	TRY(reader_new(opened->fd, &opened->file));
	TRY(read_description(opened));
	*reader = TAKE(opened);
	return NULL;
}

struct sonde_error *sonde_reader_open(const char *path, const struct sonde_reader_options *options,
				      struct sonde_reader **reader)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	*reader = NULL;
	if (fd < 0)
		return error_errno("cannot read %s", path);

	struct sonde_error *error = sonde_reader_open_fd(fd, options, reader);

	return error ? error_wrap(error, "cannot read %s", path) : NULL;
}

void sonde_reader_close(struct sonde_reader *reader)
{
	if (!reader)
		return;
	order_free(&reader->order);
	events_clear(&reader->events);
	reader_free(reader->file);
	close_descriptor(&reader->fd);
	free(reader);
}

const char *sonde_reader_damage(const struct sonde_reader *reader)
{
	static const char skipped[] = "records that fit none of its events were left out";

	return reader_damage(reader->file) ?: (reader->skipped_some ? skipped : NULL);
}

const struct sonde_events *sonde_reader_events(const struct sonde_reader *reader)
{
	return &reader->events;
}

const char *sonde_reader_text(const struct sonde_reader *reader, enum sonde_file_text which)
{
	static const enum feature features[] = {
		[SONDE_FILE_HOST_NAME] = FEATURE_HOSTNAME,
		[SONDE_FILE_KERNEL_RELEASE] = FEATURE_OSRELEASE,
		[SONDE_FILE_RECORDER_VERSION] = FEATURE_VERSION,
		[SONDE_FILE_ARCHITECTURE] = FEATURE_ARCH,
		[SONDE_FILE_CPU_MODEL] = FEATURE_CPUDESC,
	};

	if ((size_t)which >= ARRAY_SIZE(features))
		return NULL;

	struct cursor body = feature_body(reader_features(reader->file), features[which]);
	const char *text = take_sized_string(&body);

	return *text ? text : NULL;
}

const char *sonde_reader_argument(const struct sonde_reader *reader, size_t index)
{
	struct cursor body = feature_body(reader_features(reader->file), FEATURE_CMDLINE);
	const char *word = NULL;

	if (index >= take_u32(&body))
		return NULL;
	for (size_t i = 0; i <= index && !body.overrun; i++)
		word = take_sized_string(&body);
	return body.overrun ? NULL : word;
}

struct sonde_bytes sonde_reader_feature(const struct sonde_reader *reader, unsigned bit)
{
	if (bit >= FEATURE_LIMIT)
		return (struct sonde_bytes){ 0 };

	const struct buffer *body = &reader_features(reader->file)->bodies[bit];

	return (struct sonde_bytes){ body->data, body->size };
}
