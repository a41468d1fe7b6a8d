#include "perfdata/writer.h"

#include <zstd.h>

#include "base/file.h"
#include "perfdata/auxtrace.h"

enum {
	/* The zstd stream is flushed after at most this much input. */
	SLICE_SIZE = KiB(256),
	/* The room that perf is told to give one inflated piece: a slice and a split record. */
	INFLATED_ROOM = 2 * SLICE_SIZE,
	PIECE_SIZE = RECORD_MAX_SIZE - sizeof(struct perf_event_header),
};

struct writer {
	struct writer_options options;
	struct features *features;
	struct file_header header;
	struct buffer records;	    /* appended by the caller */
	struct buffer out;	    /* on its way to the file */
	VEC(struct section) traces; /* where the AUXTRACE records are */
	uint64_t size;
	ZSTD_CCtx *zstd;
	bool is_in_round; /* it has records, and has not been ended */
};

static struct sonde_error *write_out(struct writer *writer)
{
	TRY(buffer_check(&writer->out));
	if (!file_write(writer->options.fd, writer->out.data, writer->out.size))
		return error_errno("cannot write the recording");
	writer->size += writer->out.size;
	writer->out.size = 0;
	return NULL;
}

static void put_section(struct buffer *out, uint64_t offset, uint64_t size)
{
	put_bytes(out, &(struct section){ offset, size }, sizeof(struct section));
}

/* The header's data size stays 0, which says "unfinished", until writer_finish. */
static void put_file_start(struct writer *writer, const struct catalog *catalog)
{
	struct file_header *header = &writer->header;
	struct buffer *out = &writer->out;
	uint64_t ids_at = sizeof *header;

	header->size = sizeof *header;
	header->attr_entry_size = catalog->events.items->attr.size + sizeof(struct section);
	header->attrs.offset = ids_at;
	vec_each(event, &catalog->events)
		header->attrs.offset += event->ids.count * sizeof(uint64_t);
	header->attrs.size = catalog->events.count * header->attr_entry_size;
	header->data.offset = header->attrs.offset + header->attrs.size;

	put_bytes(out, header, sizeof *header);
	vec_each(event, &catalog->events)
		put_bytes(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	vec_each(event, &catalog->events) {
		put_bytes(out, &event->attr, event->attr.size);
		put_section(out, ids_at, event->ids.count * sizeof(uint64_t));
		ids_at += event->ids.count * sizeof(uint64_t);
	}
}

/* A stream has a record for each entry of the feature. */
static void put_build_ids(struct buffer *out, struct cursor entries)
{
	while (cursor_left(&entries)) {
		struct perf_event_header header;

		take_copy(&entries, &header, sizeof header);

		size_t size = header.size - sizeof header;
		const void *body = take_bytes(&entries, size);

		if (!body || header.size > RECORD_MAX_SIZE)
			return;

		size_t start = record_begin(out, RECORD_BUILD_ID, header.misc);

		put_bytes(out, body, size);
		record_end(out, start);
	}
}

static void put_pipe_feature(struct buffer *out, uint64_t feature, const struct buffer *body)
{
	if (feature == FEATURE_TRACING_DATA) { /* it follows its record, so it may be any size */
		size_t start = record_begin(out, RECORD_TRACING_DATA, 0);

		put_u32(out, (uint32_t)align8(body->size));
		record_end(out, start);
		put_bytes(out, body->data, body->size);
		put_repeated(out, 0, align8(body->size) - body->size);
	} else if (feature == FEATURE_BUILD_ID) {
		put_build_ids(out, cursor_over(body->data, body->size));
	} else if (body->size <= PIECE_SIZE - sizeof feature) {
		size_t start = record_begin(out, RECORD_FEATURE, 0);

		put_u64(out, feature);
		put_bytes(out, body->data, body->size);
		record_end(out, start);
	}
}

static struct sonde_error *put_pipe_start(struct writer *writer, const struct catalog *catalog)
{
	struct buffer *out = &writer->out;

	writer->header.size = PIPE_HEADER_SIZE;
	put_bytes(out, &writer->header, PIPE_HEADER_SIZE);
	vec_each(event, &catalog->events) {
		size_t ids_size = event->ids.count * sizeof(uint64_t);
		size_t start = record_begin(out, RECORD_ATTR, 0);

		if (event->attr.size + ids_size > PIECE_SIZE)
			return error_new(E2BIG,
					 "a pipe cannot describe %zu descriptors of one event; "
					 "write to a file",
					 event->ids.count);
		put_bytes(out, &event->attr, event->attr.size);
		put_bytes(out, event->ids.items, ids_size);
		record_end(out, start);
	}
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct buffer *body = &writer->features->bodies[feature];

		TRY(buffer_check(body));
		if (body->size)
			put_pipe_feature(out, feature, body);
	}
	return NULL;
}

/* Features are written last, so a file that is never finished needs the names in its records. */
static void put_event_names(struct buffer *out, const struct catalog *catalog)
{
	vec_each(event, &catalog->events) {
		if (!event->ids.count)
			continue;

		size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);

		put_u64(out, EVENT_UPDATE_NAME);
		put_u64(out, event->ids.items[0]);
		put_bytes(out, event->name, strnlen(event->name, KiB(4)));
		put_u8(out, 0);
		record_end(out, start);
	}
}

static struct sonde_error *start_compression(struct writer *writer)
{
	struct buffer *feature = &writer->features->bodies[FEATURE_COMPRESSED];
	int level = writer->options.compression_level;

	writer->zstd = ZSTD_createCCtx();
	TRY_ALLOC(writer->zstd);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, level);
	put_u32(feature, 0); /* version */
	put_u32(feature, 1); /* zstd */
	put_u32(feature, (uint32_t)level);
	put_u32(feature, 0); /* the ratio, which is only ever shown */
	put_u32(feature, INFLATED_ROOM);
	return NULL;
}

static struct sonde_error *start(struct writer *writer, const struct catalog *catalog)
{
	memcpy(writer->header.magic, PERFDATA_MAGIC, sizeof writer->header.magic);
	features_describe_events(writer->features, catalog);
	if (writer->options.compression_level)
		TRY(start_compression(writer));
	if (writer->options.as_pipe)
		TRY(put_pipe_start(writer, catalog));
	else
		put_file_start(writer, catalog);
	put_event_names(&writer->out, catalog);
	return write_out(writer);
}

struct sonde_error *writer_new(const struct writer_options *options, const struct catalog *catalog,
			       struct features *features, struct writer **writer)
{
	TRY_ALLOC(*writer = calloc(1, sizeof **writer));
	(*writer)->options = *options;
	(*writer)->features = features;

	struct sonde_error *error = start(*writer, catalog);

	if (error)
		writer_free(TAKE(*writer));
	return error;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	buffer_free(&writer->records);
	buffer_free(&writer->out);
	vec_free(&writer->traces);
	free(writer);
}

void writer_retire(struct writer *writer)
{
	static const enum feature own[] = { FEATURE_EVENT_DESC, FEATURE_GROUP_DESC,
					    FEATURE_COMPRESSED, FEATURE_AUXTRACE };

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		writer->features->bodies[own[i]].size = 0;
	writer_free(writer);
}

struct buffer *writer_records(struct writer *writer)
{
	return &writer->records;
}

/* A piece has no length but its record's, so it cannot be padded. */
static struct sonde_error *put_compressed(struct writer *writer, ZSTD_inBuffer slice)
{
	for (size_t unflushed = 1; unflushed;) {
		struct perf_event_header header = { RECORD_COMPRESSED };
		char *room = buffer_room(&writer->out, RECORD_MAX_SIZE);

		TRY_ALLOC(room);

		ZSTD_outBuffer piece = { room + sizeof header, PIECE_SIZE };

		unflushed = ZSTD_compressStream2(writer->zstd, &piece, &slice, ZSTD_e_flush);
		if (ZSTD_isError(unflushed))
			return error_new(EIO, "cannot compress: %s", ZSTD_getErrorName(unflushed));
		header.size = (uint16_t)(sizeof header + piece.pos);
		memcpy(room, &header, sizeof header);
		writer->out.size += header.size;
	}
	return NULL;
}

static struct sonde_error *put_records(struct writer *writer)
{
	struct buffer *records = &writer->records;

	TRY(buffer_check(records));
	writer->is_in_round |= records->size != 0;
	for (size_t done = 0; done < records->size; done += SLICE_SIZE) {
		ZSTD_inBuffer slice = { records->data + done,
					MIN(records->size - done, SLICE_SIZE) };

		if (writer->zstd)
			TRY(put_compressed(writer, slice));
		else
			put_bytes(&writer->out, slice.src, slice.size);
	}
	records->size = 0;
	return NULL;
}

struct sonde_error *writer_flush(struct writer *writer)
{
	TRY(put_records(writer));
	if (!writer->is_in_round)
		return NULL;
	writer->is_in_round = false;
	record_end(&writer->out, record_begin(&writer->out, RECORD_FINISHED_ROUND, 0));
	return write_out(writer);
}

static bool is_full(const struct writer *writer)
{
	return writer->records.size >= SLICE_SIZE - RECORD_MAX_SIZE;
}

struct sonde_error *writer_flush_if_full(struct writer *writer)
{
	return is_full(writer) ? writer_flush(writer) : NULL;
}

struct sonde_error *writer_spill_if_full(struct writer *writer)
{
	if (!is_full(writer))
		return buffer_check(&writer->records);
	TRY(put_records(writer));
	return write_out(writer);
}

struct sonde_error *writer_put_plain(struct writer *writer, const void *records, size_t size)
{
	put_bytes(&writer->out, records, size);
	writer->is_in_round = true;
	return writer->out.size < SLICE_SIZE ? buffer_check(&writer->out) : write_out(writer);
}

struct sonde_error *writer_start_trace(struct writer *writer,
				       const struct perf_event_header *record)
{
	struct section place = { writer->size + writer->out.size, record->size };

	TRY_ALLOC(writer->options.as_pipe || vec_push(&writer->traces, place));
	return writer_put_plain(writer, record, record->size);
}

struct sonde_error *writer_put_trace(struct writer *writer, const struct perf_event_header *record)
{
	TRY(writer_start_trace(writer, record));
	return writer_put_plain(writer, (const char *)record + record->size,
				auxtrace_of(record).size);
}

static void describe_traces(const struct writer *writer)
{
	struct buffer *index = &writer->features->bodies[FEATURE_AUXTRACE];

	if (!writer->traces.count)
		return;
	put_u64(index, writer->traces.count);
	put_bytes(index, writer->traces.items, writer->traces.count * sizeof(struct section));
}

static struct sonde_error *put_features(struct writer *writer)
{
	const struct buffer *bodies = writer->features->bodies;
	uint64_t offset = writer->size;

	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		TRY(buffer_check(&bodies[feature]));
		if (bodies[feature].size) {
			writer->header.features[feature / 64] |= BIT(feature % 64);
			offset += sizeof(struct section);
		}
	}
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (bodies[feature].size)
			put_section(&writer->out, offset, bodies[feature].size);
		offset += bodies[feature].size;
	}
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++)
		put_bytes(&writer->out, bodies[feature].data, bodies[feature].size);
	return NULL;
}

struct sonde_error *writer_finish(struct writer *writer)
{
	/* A file with no data at all would pass for an unfinished one. */
	writer->is_in_round |= writer->size == writer->header.data.offset;
	TRY(writer_flush(writer));
	if (writer->options.as_pipe)
		return NULL;
	writer->header.data.size = writer->size - writer->header.data.offset;
	describe_traces(writer);
	TRY(put_features(writer));

	/* The header goes first: if the disk fills up, it still says where the records end. */
	if (pwrite(writer->options.fd, &writer->header, sizeof writer->header, 0) < 0)
		return error_errno("cannot write the recording");
	return write_out(writer);
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->size;
}
