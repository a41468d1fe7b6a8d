#include "perfdata/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "perfdata/parts.h"

enum {
	LONG_ROUND = MiB(16),	 /* a second pass costs less than to hold two that are longer */
	GUESSED_ROUND = MiB(32), /* for a pipe that has none */
	MAX_DESCRIPTION = MiB(64),
	MAX_DESCRIBING_RECORDS = 1 << 18,
};

struct placed_record {
	const struct perf_event_header *record;
	uint64_t offset, time;
};

struct reader {
	struct parts parts;
	struct part *part; /* whose turn it is; NULL at the end */
	uint64_t turn_end; /* a position in its stream */
	bool has_forecasts;

	struct file_header header;
	struct description description;
	struct sonde_error *(*before_change)(void *context);
	void *change_context;

	VEC(struct placed_record) ahead; /* what was read for the description */
	size_t ahead_given;
	struct placed_record last;

	uint64_t newest, newest_of_last_round, horizon;
	uint64_t round_size, round_ends[2]; /* the positions of the last two, the older first */
	char damage[160];
};

bool reader_is_pipe(const struct reader *reader)
{
	return !reader->parts.all.items->map;
}

static const char *damage_of(const struct reader *reader, const struct part *part)
{
	bool is_first = part == reader->parts.all.items;

	if (reader->description.is_unfinished && (is_first || !part->stream.damage))
		return "the recorder did not finish this file; it ends";
	if (part->stream.ended_inside_record || (is_first && reader->description.is_cut_short))
		return part->stream.damage ?: "the file is cut short";
	return part->stream.damage;
}

static void note_damage(struct reader *reader, const struct part *part)
{
	const char *damage = damage_of(reader, part);
	char name[32] = "";

	if (!damage || *reader->damage)
		return;
	if (part != reader->parts.all.items)
		snprintf(name, sizeof name, " of data.%u", part->number);
	snprintf(reader->damage, sizeof reader->damage, "%s at offset %" PRIu64 "%s", damage,
		 part->stream.offset, name);
}

/* A folder's first file has the initial mappings and names, in records that have no time. */
static uint64_t floor_of(const struct reader *reader, const struct part *part)
{
	if (part == reader->parts.all.items && reader->parts.all.count > 1)
		return 0;
	return forecast_floor(&part->forecast, part->stream.position);
}

/* The turn goes to the part that may have the oldest record. */
static void start_turn(struct reader *reader)
{
	reader->part = NULL;
	vec_each(part, &reader->parts.all)
		if (!part->stream.ended &&
		    (!reader->part || floor_of(reader, part) < floor_of(reader, reader->part)))
			reader->part = part;
	if (!reader->part)
		return;
	reader->turn_end = (reader->part->stream.position / FORECAST_STEP + 1) * FORECAST_STEP;
	reader->horizon = MAX(reader->horizon, MIN(floor_of(reader, reader->part), reader->newest));
}

/* abi/order.h says what a round promises. It promises nothing about a folder's other files. */
static void follow_rounds(struct reader *reader, const struct perf_event_header *record)
{
	reader->round_size += record->size;
	if (reader->parts.all.count > 1)
		return;
	if (record->type == RECORD_FINISHED_ROUND) {
		reader->round_ends[0] = reader->round_ends[1];
		reader->round_ends[1] = reader->part->stream.position;
	} else if (reader->round_size < GUESSED_ROUND || reader->round_ends[1] ||
		   !reader_is_pipe(reader)) {
		return;
	}
	reader->horizon = MAX(reader->horizon, reader->newest_of_last_round);
	reader->newest_of_last_round = reader->newest;
	reader->round_size = 0;
}

/* A corrupt description ends the stream, but the records before it are kept. */
static struct sonde_error *end_if_damaged(struct reader *reader, struct sonde_error *error)
{
	if (!error || sonde_error_code(error) != EBADMSG ||
	    !reader->description.catalog.events.count)
		return error;
	if (!*reader->damage)
		snprintf(reader->damage, sizeof reader->damage, "%s at offset %" PRIu64,
			 sonde_error_message(error), reader->last.offset);
	reader->part->stream.ended = true;
	sonde_error_free(error);
	return NULL;
}

static struct sonde_error *describe(struct reader *reader, const struct perf_event_header *record)
{
	const struct buffer *payload = &reader->part->stream.tracing_data;

	if (reader->before_change)
		TRY(reader->before_change(reader->change_context));
	return end_if_damaged(reader,
			      description_read_record(&reader->description, record,
						      cursor_over(payload->data, payload->size)));
}

static struct sonde_error *take_in(struct reader *reader, const struct perf_event_header *record)
{
	struct stream *stream = &reader->part->stream;
	uint64_t time = catalog_time(&reader->description.catalog, record) ?: reader->horizon;

	if (record->type == RECORD_AUXTRACE)
		time = reader->newest;
	stream_stamp(stream, time);
	reader->last = (struct placed_record){ record, stream->record_offset, time };
	reader->newest = MAX(reader->newest, time);
	follow_rounds(reader, record);
	if (record->type >= RECORD_FIRST_USER_TYPE && description_wants(record))
		return describe(reader, record);
	return description_complete(&reader->description);
}

static struct sonde_error *read_next(struct reader *reader, bool may_wait,
				     const struct perf_event_header **record)
{
	*record = NULL;
	while (reader->part) {
		struct stream *stream = &reader->part->stream;

		if (stream->ended)
			note_damage(reader, reader->part);
		if (stream->ended || stream->position >= reader->turn_end) {
			start_turn(reader);
			continue;
		}
		stream->keeps_trace = is_decodable(reader->description.trace_type);
		TRY(stream_next(stream, may_wait, record));
		if (*record)
			return take_in(reader, *record);
		if (!stream->ended)
			break;
	}
	return NULL;
}

static bool has_read_ahead(const struct reader *reader)
{
	return reader->ahead_given < reader->ahead.count;
}

static struct sonde_error *give_next(struct reader *reader, bool may_wait,
				     const struct perf_event_header **record)
{
	if (!has_read_ahead(reader))
		return read_next(reader, may_wait, record);
	reader->last = reader->ahead.items[reader->ahead_given++];
	*record = reader->last.record;
	return NULL;
}

struct sonde_error *reader_next(struct reader *reader, const struct perf_event_header **record)
{
	return give_next(reader, true, record);
}

struct sonde_error *reader_next_if_ready(struct reader *reader,
					 const struct perf_event_header **record)
{
	return give_next(reader, false, record);
}

/* Streams, and simpleperf's files, describe themselves in records before the kernel's. */
static struct sonde_error *read_description(struct reader *reader)
{
	const struct perf_event_header *record;

	do {
		TRY(read_next(reader, true, &record));
		TRY_ALLOC(!record || vec_push(&reader->ahead, reader->last));
	} while (record && record->type >= RECORD_FIRST_USER_TYPE &&
		 record->type != RECORD_FINISHED_ROUND && record->type != RECORD_AUXTRACE &&
		 reader->part->stream.position < MAX_DESCRIPTION &&
		 reader->ahead.count < MAX_DESCRIBING_RECORDS);
	return description_complete(&reader->description);
}

static bool may_precede_trace_info(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK ||
	       (type >= RECORD_SIMPLEPERF_KERNEL_SYMBOLS && type <= RECORD_SIMPLEPERF_EVENT_IDS);
}

/* simpleperf tells of its trace only after the mappings and names that were there at the start. */
static struct sonde_error *find_trace_info(struct reader *reader, const struct part *part)
{
	CLEANUP(stream_free)
	struct stream stream = stream_of_map(part->map, part->start, part->end);
	const struct perf_event_header *record;

	do
		TRY(stream_next(&stream, true, &record));
	while (record && may_precede_trace_info(record->type));
	if (!record || record->type != RECORD_AUXTRACE_INFO)
		return NULL;
	return description_read_record(&reader->description, record, (struct cursor){ 0 });
}

static struct sonde_error *start(struct reader *reader, int fd)
{
	struct section records = { PIPE_HEADER_SIZE, UINT64_MAX };

	TRY(parts_open(&reader->parts, fd, &reader->header));

	struct part *first = reader->parts.all.items;

	if (reader->header.size != PIPE_HEADER_SIZE)
		TRY(description_read_file(&reader->description, &reader->header,
					  cursor_over(first->map, first->map_size), &records));
	if (has_feature(&reader->description.features, FEATURE_DIR_FORMAT) &&
	    !reader->parts.is_folder)
		return error_new(EINVAL, "it is one file of a recording; name its folder instead");
	if (first->map)
		part_start(first, records);
	else
		first->stream = stream_of_pipe(fd, records.offset);
	start_turn(reader);
	TRY(read_description(reader));
	return first->map && !reader->description.trace_type ? find_trace_info(reader, first)
							     : NULL;
}

struct sonde_error *reader_new(int fd, struct reader **reader)
{
	TRY_ALLOC(*reader = calloc(1, sizeof **reader));

	struct sonde_error *error = start(*reader, fd);

	if (error)
		reader_free(TAKE(*reader));
	return error;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	parts_free(&reader->parts);
	description_free(&reader->description);
	vec_free(&reader->ahead);
	free(reader);
}

static struct sonde_error *make_forecasts(struct reader *reader, size_t threads)
{
	if (reader->has_forecasts)
		return NULL;
	reader->has_forecasts = true;
	return parts_make_forecasts(&reader->parts, &reader->description.catalog, threads);
}

struct sonde_error *reader_look_ahead(struct reader *reader, size_t threads)
{
	bool has_need = reader->parts.all.count > 1 || reader->round_size > LONG_ROUND;

	return has_need && !reader_is_pipe(reader) ? make_forecasts(reader, threads) : NULL;
}

struct sonde_error *reader_sample_times(struct reader *reader, size_t threads, uint64_t *first,
					uint64_t *last)
{
	struct cursor told = feature_body(&reader->description.features, FEATURE_SAMPLE_TIME);

	*first = take_u64(&told);
	*last = take_u64(&told);
	if (*first && *first <= *last) /* perf leaves them 0 unless it has read its own file */
		return NULL;
	if (reader_is_pipe(reader))
		return error_new(ESPIPE, "a pipe does not tell how long its recording is");
	TRY(make_forecasts(reader, threads));
	*first = *last = 0;
	vec_each(part, &reader->parts.all) {
		if (part->forecast.first_sample)
			*first = MIN(*first ?: UINT64_MAX, part->forecast.first_sample);
		*last = MAX(*last, part->forecast.last_sample);
	}
	return NULL;
}

struct cursor reader_trace(const struct reader *reader)
{
	return reader->part->stream.trace;
}

static struct sonde_error *scan_part(const struct part *part, const struct catalog *catalog,
				     trace_sink *sink, void *context)
{
	CLEANUP(stream_free)
	struct stream stream = stream_of_map(part->map, part->start, part->end);
	const struct perf_event_header *record;
	uint64_t newest = 0;

	for (;;) {
		TRY(stream_next(&stream, true, &record));
		if (!record)
			return NULL;
		newest = MAX(newest, catalog_time(catalog, record));
		if (record->type == RECORD_AUXTRACE)
			TRY(sink(context, record, stream.trace, newest));
		stream_recycle(&stream, 0, UINT64_MAX, 0);
	}
}

struct sonde_error *reader_scan_traces(struct reader *reader, trace_sink *sink, void *context)
{
	vec_each(part, &reader->parts.all)
		TRY(scan_part(part, &reader->description.catalog, sink, context));
	return NULL;
}

void reader_drop_pages(struct reader *reader)
{
	vec_each(part, &reader->parts.all)
		if (part->map)
			madvise(part->map, part->map_size, MADV_DONTNEED);
}

struct sonde_error *reader_add_event(struct reader *reader, const struct perf_event_attr *attr,
				     const char *name, uint64_t id)
{
	struct catalog *catalog = &reader->description.catalog;

	TRY(catalog_add(catalog, attr, name));
	return catalog_add_id(catalog, catalog->events.count - 1, id);
}

static void recycle(struct reader *reader, uint64_t time, uint64_t position, unsigned delay)
{
	if (has_read_ahead(reader))
		return;
	vec_each(part, &reader->parts.all)
		stream_recycle(&part->stream, time, position, delay);
}

void reader_recycle(struct reader *reader)
{
	recycle(reader, 0, reader->round_ends[0], 0);
}

void reader_recycle_by_time(struct reader *reader, uint64_t time, unsigned delay)
{
	recycle(reader, time, 0, delay);
}

void reader_recycle_all(struct reader *reader)
{
	recycle(reader, 0, UINT64_MAX, 0);
}

void reader_before_change(struct reader *reader, struct sonde_error *(*prepare)(void *context),
			  void *context)
{
	reader->before_change = prepare;
	reader->change_context = context;
}

uint64_t reader_unpacked(const struct reader *reader, uint32_t type)
{
	uint64_t count = 0;

	vec_each(part, &reader->parts.all)
		count += part->stream.piece_type == type ? part->stream.pieces : 0;
	return count;
}

void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *size)
{
	*done = *size = 0;
	vec_each(part, &reader->parts.all) {
		*done += part->stream.offset;
		*size += part->map_size;
	}
}

const struct file_header *reader_header(const struct reader *reader)
{
	return &reader->header;
}

const struct description *reader_description(const struct reader *reader)
{
	return &reader->description;
}

const struct catalog *reader_catalog(const struct reader *reader)
{
	return &reader->description.catalog;
}

const struct features *reader_features(const struct reader *reader)
{
	return &reader->description.features;
}

bool reader_has_ended(const struct reader *reader)
{
	return !reader->part && !has_read_ahead(reader);
}

uint64_t reader_record_offset(const struct reader *reader)
{
	return reader->last.offset;
}

uint64_t reader_record_time(const struct reader *reader)
{
	return reader->last.time;
}

uint64_t reader_horizon(const struct reader *reader)
{
	return reader_has_ended(reader) ? UINT64_MAX : reader->horizon;
}

const char *reader_damage(const struct reader *reader)
{
	if (*reader->damage)
		return reader->damage;
	return reader->parts.has_gap ? "one of the folder's numbered files is missing" : NULL;
}
