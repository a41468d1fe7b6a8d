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

/* The file's next record, unless it only describes the recording. NULL at the end. */
static struct sonde_error *read_record(struct sonde_reader *reader,
				       const struct perf_event_header **record)
{
	for (;;) {
		TRY(reader_next(reader->file, record));
		if (!*record || !record_describes_file(*record))
			return NULL;
		reader->events_changed = true;
	}
}

/* Reads until some records may be ready, or the file ends. */
static struct sonde_error *release_more(struct sonde_reader *reader)
{
	const struct perf_event_header *record;

	do {
		TRY(read_record(reader, &record));
		if (record)
			TRY(timeline_add(&reader->timeline, record));
	} while (record && record->type != RECORD_FINISHED_ROUND &&
		 !timeline_is_due(&reader->timeline));
	reader->ended = !record;
	return timeline_release(&reader->timeline);
}

static struct sonde_error *next_by_time(struct sonde_reader *reader,
					const struct perf_event_header **record)
{
	while (!reader->run.count) {
		timeline_recycle(&reader->timeline, 0);
		reader->run = timeline_take(&reader->timeline);
		if (reader->run.count)
			break;
		if (reader->ended)
			return NULL;
		TRY(release_more(reader));
	}
	reader->run.count--;
	*record = reader->run.items++->record;
	return NULL;
}

static struct sonde_error *next_header(struct sonde_reader *reader,
				       const struct perf_event_header **record)
{
	*record = NULL;
	if (!reader->in_file_order)
		return next_by_time(reader, record);
	reader_recycle_all(reader->file);
	return read_record(reader, record);
}

static bool decode(struct sonde_reader *reader, const struct perf_event_header *header)
{
	const struct catalog_event *event = catalog_owner(reader_catalog(reader->file), header);

	if (!event)
		return false;
	reader->record.header = header;
	reader->record.event = event->index;
	return sample_decode(&event->attr, header, &reader->record.sample);
}

struct sonde_error *sonde_reader_next(struct sonde_reader *reader,
				      const struct sonde_record **record)
{
	const struct perf_event_header *header;

	*record = NULL;
	for (;;) {
		TRY(next_header(reader, &header));
		if (!header || decode(reader, header))
			break;
		reader->skipped_some = true;
	}
	if (reader->events_changed)
		TRY(list_events(reader));
	*record = header ? &reader->record : NULL;
	return NULL;
}

static struct sonde_error *start(struct sonde_reader *reader)
{
	TRY(reader_new(reader->fd, &reader->file));
	TRY(list_events(reader));
	if (!reader->events.list.count)
		return error_new(EBADMSG, "it describes no events");
	reader->timeline = (struct timeline){ reader->file, .threads = 1 };
	reader->in_file_order |= !catalog_samples(reader_catalog(reader->file), PERF_SAMPLE_TIME);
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
	TRY(start(opened));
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
	timeline_free(&reader->timeline);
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
