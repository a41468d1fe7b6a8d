#include "perfdata/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

enum {
	BLOCK_SIZE = MiB(1),
};

struct block {
	uint8_t *bytes;
	uint64_t last_round; /* the last one that it holds records of */
};

/* Bytes not yet parsed, and the room after them in their block. */
struct window {
	uint8_t *block;
	const uint8_t *pos;
	uint8_t *end, *limit;
};

struct placed_record {
	const struct perf_event_header *record;
	uint64_t offset;
};

struct reader {
	int fd;
	uint8_t *map; /* the whole file, or NULL if it is read as a stream */
	size_t map_size, map_freed;
	uint64_t round_ends[2]; /* where the last two rounds ended, the older first */

	struct window input, inflated, realigned;
	uint64_t offset; /* of input.pos in the file */
	uint64_t record_offset;
	uint64_t round;
	VEC(struct block) retired;
	VEC(uint8_t *) spare;

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer piece; /* what is left of the current compressed record */
	bool zstd_has_more;

	VEC(struct placed_record) ahead; /* what a stream starts with */
	size_t ahead_given;

	struct catalog catalog;
	struct features features;
	bool unfinished, cut_short, ended;
	char damage[160];
};

static size_t window_size(const struct window *window)
{
	return (size_t)(window->end - window->pos);
}

/* Leaves room for a record. Earlier records stay where they are, as the caller may hold them. */
static struct sonde_error *window_make_room(struct reader *reader, struct window *window)
{
	size_t kept = window_size(window);

	if (window->block && window->limit - window->end > UINT16_MAX)
		return NULL;
	TRY_ALLOC(!window->block || vec_reserve(&reader->retired, 1));

	uint8_t *block = reader->spare.count ? reader->spare.items[--reader->spare.count]
					     : malloc(BLOCK_SIZE);

	TRY_ALLOC(block);
	if (window->block && window->pos) {
		memcpy(block, window->pos, kept);
		reader->retired.items[reader->retired.count++] =
			(struct block){ window->block, reader->round };
	}
	*window = (struct window){ block, block, block + kept, block + BLOCK_SIZE };
	return NULL;
}

/* Frees the blocks that end before `round`, and the mapped pages before `offset`. */
static void recycle_before(struct reader *reader, uint64_t round, uint64_t offset)
{
	size_t count = 0;

	if (reader->ahead_given < reader->ahead.count)
		return;
	vec_each(block, &reader->retired) {
		if (block->last_round >= round)
			break;
		if (!vec_push(&reader->spare, block->bytes))
			free(block->bytes);
		count++;
	}
	vec_remove(&reader->retired, 0, count);

	size_t done = offset / BLOCK_SIZE * BLOCK_SIZE;

	if (reader->map && done > reader->map_freed) {
		madvise(reader->map + reader->map_freed, done - reader->map_freed, MADV_DONTNEED);
		reader->map_freed = done;
	}
}

void reader_recycle(struct reader *reader)
{
	recycle_before(reader, MAX(reader->round, 1) - 1, reader->round_ends[0]);
}

void reader_recycle_all(struct reader *reader)
{
	recycle_before(reader, UINT64_MAX, reader->offset);
}

/* Reads until the input holds `size` bytes, or ends. */
static struct sonde_error *fill_input(struct reader *reader, size_t size)
{
	struct window *input = &reader->input;

	while (!reader->map && window_size(input) < size) {
		TRY(window_make_room(reader, input));

		ssize_t got = TEMP_FAILURE_RETRY(
			read(reader->fd, input->end, (size_t)(input->limit - input->end)));

		if (got <= 0)
			return got ? error_errno("cannot read") : NULL;
		input->end += got;
	}
	return NULL;
}

static void consume_input(struct reader *reader, size_t size)
{
	reader->input.pos += size;
	reader->offset += size;
}

static void end_with_damage(struct reader *reader, const char *what)
{
	snprintf(reader->damage, sizeof reader->damage, "%s at offset %" PRIu64, what,
		 reader->offset);
	reader->ended = true;
}

/* Whether the records end in the middle of one or between two, this is where they end. */
static void end_records(struct reader *reader, bool inside_record)
{
	if (reader->unfinished)
		end_with_damage(reader, "the recorder did not finish this file; it ends");
	else if (inside_record || reader->cut_short || window_size(&reader->inflated))
		end_with_damage(reader, "the file is cut short");
	reader->ended = true;
}

/* Passes over the bytes that follow some records, and appends them to `kept` unless it is NULL. */
static struct sonde_error *pass_payload(struct reader *reader, uint64_t size, struct buffer *kept)
{
	while (size && !reader->ended) {
		TRY(fill_input(reader, 1));

		size_t part = MIN(size, window_size(&reader->input));

		if (!part)
			end_records(reader, true);
		if (kept)
			put_bytes(kept, reader->input.pos, part);
		consume_input(reader, part);
		size -= part;
	}
	return kept ? buffer_check(kept) : NULL;
}

/* The header of the window's first record. Until that is whole, one that asks for a header. */
static struct perf_event_header first_header(const struct window *window)
{
	struct perf_event_header header = { .size = sizeof header };

	if (window_size(window) >= sizeof header)
		memcpy(&header, window->pos, sizeof header);
	return header;
}

static bool holds_record(const struct window *window)
{
	return window->pos && window_size(window) >= first_header(window).size;
}

static void start_piece(struct reader *reader, uint32_t type, struct cursor body)
{
	if (type == RECORD_COMPRESSED2)
		body = take_cursor(&body, take_u64(&body));
	reader->piece = (ZSTD_inBuffer){ body.pos, cursor_left(&body) };
	reader->zstd_has_more = true;
}

static struct sonde_error *take_record(struct reader *reader, struct window *window,
				       const struct perf_event_header **record)
{
	const uint8_t *bytes = window->pos;
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof header);

	size_t size = header.size;

	if (size < sizeof header) {
		end_with_damage(reader, "a record is smaller than its header");
		return NULL;
	}
	window->pos += size;
	if (window == &reader->input) {
		reader->record_offset = reader->offset;
		reader->offset += size;
		if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2) {
			start_piece(reader, header.type,
				    cursor_over(bytes + sizeof header, size - sizeof header));
			return NULL;
		}
	}
	if ((uintptr_t)bytes % sizeof(uint64_t)) {
		struct window *copies = &reader->realigned;

		TRY(window_make_room(reader, copies));
		bytes = memcpy(copies->end, bytes, size);
		copies->pos = copies->end += align8(size);
	}
	*record = (const void *)bytes;
	return NULL;
}

static struct sonde_error *inflate_more(struct reader *reader)
{
	struct window *inflated = &reader->inflated;

	TRY_ALLOC(reader->zstd || (reader->zstd = ZSTD_createDCtx()));
	TRY(window_make_room(reader, inflated));

	ZSTD_outBuffer out = { inflated->end, (size_t)(inflated->limit - inflated->end) };
	size_t result = ZSTD_decompressStream(reader->zstd, &out, &reader->piece);

	if (ZSTD_isError(result)) {
		end_with_damage(reader, "compressed data is corrupt in the record that ends");
		return NULL;
	}
	inflated->end += out.pos;
	reader->zstd_has_more = reader->piece.pos < reader->piece.size || out.pos == out.size;
	return NULL;
}

/* Takes one step towards the next record, and leaves `record` alone if more are needed. */
static struct sonde_error *advance(struct reader *reader, const struct perf_event_header **record)
{
	struct window *input = &reader->input;

	if (holds_record(&reader->inflated))
		return take_record(reader, &reader->inflated, record);
	if (reader->zstd_has_more)
		return inflate_more(reader);
	TRY(fill_input(reader, sizeof **record));
	TRY(fill_input(reader, first_header(input).size));
	if (holds_record(input))
		return take_record(reader, input, record);
	end_records(reader, window_size(input));
	return NULL;
}

static struct sonde_error *add_event(struct reader *reader, const struct perf_event_attr *attr,
				     struct cursor ids)
{
	TRY(catalog_add(&reader->catalog, attr, NULL));
	while (cursor_left(&ids) >= sizeof(uint64_t))
		TRY(catalog_add_id(&reader->catalog, reader->catalog.events.count - 1,
				   take_u64(&ids)));
	return NULL;
}

static struct sonde_error *set_feature(struct reader *reader, uint64_t feature, struct cursor body)
{
	if (feature >= FEATURE_LIMIT)
		return NULL;

	struct buffer *kept = &reader->features.bodies[feature];

	kept->size = 0;
	put_bytes(kept, body.pos, cursor_left(&body));
	TRY(buffer_check(kept));
	if (feature == FEATURE_EVENT_DESC)
		return features_name_events(&reader->features, &reader->catalog);
	return NULL;
}

static struct sonde_error *update_event(struct reader *reader, struct cursor body)
{
	uint64_t kind = take_u64(&body);
	struct catalog_event *event = catalog_by_id(&reader->catalog, take_u64(&body));
	const char *name = take_string(&body);

	return kind == EVENT_UPDATE_NAME && event && *name ? catalog_rename(event, name) : NULL;
}

/* Acts on the records that are part of the container. */
static struct sonde_error *interpret(struct reader *reader, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	struct perf_event_attr attr;
	uint64_t number;

	switch (record->type) {
	case RECORD_FINISHED_ROUND:
		reader->round++;
		reader->round_ends[0] = reader->round_ends[1];
		reader->round_ends[1] = reader->offset;
		return NULL;
	case RECORD_ATTR:
		attr = take_attr(&body);
		return body.overrun ? record_too_short(record) : add_event(reader, &attr, body);
	case RECORD_FEATURE:
		number = take_u64(&body);
		return set_feature(reader, number, body);
	case RECORD_EVENT_UPDATE:
		return update_event(reader, body);
	case RECORD_TRACING_DATA:
		return pass_payload(reader, align8(take_u32(&body)),
				    &reader->features.bodies[FEATURE_TRACING_DATA]);
	case RECORD_AUXTRACE:
		return pass_payload(reader, take_u64(&body), NULL);
	default:
		return NULL;
	}
}

static struct sonde_error *read_next(struct reader *reader, const struct perf_event_header **record)
{
	*record = NULL;
	while (!*record && !reader->ended) {
		TRY(advance(reader, record));
		if (*record && (*record)->type >= RECORD_FIRST_USER_TYPE)
			TRY(interpret(reader, *record));
	}
	return NULL;
}

struct sonde_error *reader_next(struct reader *reader, const struct perf_event_header **record)
{
	if (reader->ahead_given == reader->ahead.count)
		return read_next(reader, record);
	reader->record_offset = reader->ahead.items[reader->ahead_given].offset;
	*record = reader->ahead.items[reader->ahead_given++].record;
	return NULL;
}

/* A stream describes itself in records, which come before the kernel's. */
static struct sonde_error *read_description(struct reader *reader)
{
	const struct perf_event_header *record;

	do {
		TRY(read_next(reader, &record));
		TRY_ALLOC(!record ||
			  vec_push(&reader->ahead,
				   (struct placed_record){ record, reader->record_offset }));
	} while (record && record->type >= RECORD_FIRST_USER_TYPE &&
		 record->type != RECORD_FINISHED_ROUND);
	return NULL;
}

static struct cursor section_cursor(const struct reader *reader, struct section section)
{
	struct cursor file = cursor_over(reader->map, reader->map_size);

	take_bytes(&file, section.offset);
	return take_cursor(&file, section.size);
}

static struct cursor take_section(const struct reader *reader, struct cursor *table)
{
	struct section section;

	take_copy(table, &section, sizeof section);
	return table->overrun ? *table : section_cursor(reader, section);
}

static struct sonde_error *read_attrs(struct reader *reader, const struct file_header *header)
{
	struct cursor attrs = section_cursor(reader, header->attrs);

	do {
		struct cursor entry = take_cursor(&attrs, header->attr_entry_size);
		struct perf_event_attr attr = take_attr(&entry);
		struct cursor ids = take_section(reader, &entry);

		if (ids.overrun)
			return error_new(EBADMSG,
					 "its list of events, at offset %" PRIu64
					 ", is cut short or corrupt",
					 header->attrs.offset);
		TRY(add_event(reader, &attr, ids));
	} while (cursor_left(&attrs));
	return NULL;
}

static struct sonde_error *read_features(struct reader *reader, const struct file_header *header)
{
	struct cursor table = cursor_over(reader->map, reader->map_size);

	take_bytes(&table, header->data.offset);
	take_bytes(&table, header->data.size);
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(header->features[0] & BIT(feature)))
			continue;

		struct cursor body = take_section(reader, &table);

		reader->cut_short |= body.overrun;
		TRY(set_feature(reader, feature, body));
	}
	return NULL;
}

static struct sonde_error *read_file_layout(struct reader *reader, const struct file_header *header)
{
	if (!reader->map)
		return error_new(ESPIPE, "it was written as a file and cannot be read from a pipe; "
					 "give its path instead");
	TRY(read_attrs(reader, header));
	reader->unfinished = header->data.size == 0;
	if (!reader->unfinished)
		TRY(read_features(reader, header));

	size_t start = MIN(header->data.offset, reader->map_size);
	size_t available = reader->map_size - start;

	reader->cut_short |= header->data.size > available;
	reader->offset = start;
	reader->input.pos = reader->map + start;
	reader->input.end = reader->map + start + MIN(header->data.size ?: available, available);
	return NULL;
}

static struct sonde_error *read_header(struct reader *reader)
{
	struct file_header header = { 0 };

	TRY(fill_input(reader, PIPE_HEADER_SIZE));
	if (!window_size(&reader->input))
		return error_new(ENODATA, "it is empty");
	memcpy(&header, reader->input.pos, MIN(window_size(&reader->input), sizeof header));
	if (memcmp(header.magic, "2ELIFREP", sizeof header.magic) == 0)
		return error_new(ENOTSUP, "it is in big-endian byte order, which is not supported");
	if (memcmp(header.magic, PERFDATA_MAGIC, sizeof header.magic) != 0)
		return error_new(EBADMSG, "it is not a perf.data recording");
	if (header.size == PIPE_HEADER_SIZE && window_size(&reader->input) >= PIPE_HEADER_SIZE) {
		consume_input(reader, PIPE_HEADER_SIZE);
		return read_description(reader);
	}
	if (header.size < sizeof header) /* the oldest files have no features */
		memset(header.features, 0, sizeof header.features);
	return read_file_layout(reader, &header);
}

static struct sonde_error *map_if_regular(struct reader *reader)
{
	struct stat status;

	if (fstat(reader->fd, &status))
		return error_errno("cannot read");
	if (!S_ISREG(status.st_mode) || !status.st_size)
		return NULL;

	uint8_t *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, reader->fd, 0);

	if (map == MAP_FAILED)
		return error_errno("cannot map");
	reader->map = map;
	reader->map_size = (size_t)status.st_size;
	reader->input = (struct window){ .pos = map, .end = map + reader->map_size };
	return NULL;
}

struct sonde_error *reader_new(int fd, struct reader **reader)
{
	TRY_ALLOC(*reader = calloc(1, sizeof **reader));
	(*reader)->fd = fd;

	struct sonde_error *error = map_if_regular(*reader) ?: read_header(*reader);

	if (error)
		reader_free(TAKE(*reader));
	return error;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->map)
		munmap(reader->map, reader->map_size);
	free(reader->input.block);
	free(reader->inflated.block);
	free(reader->realigned.block);
	vec_each(block, &reader->retired)
		free(block->bytes);
	vec_each(block, &reader->spare)
		free(*block);
	vec_free(&reader->retired);
	vec_free(&reader->spare);
	vec_free(&reader->ahead);
	ZSTD_freeDCtx(reader->zstd);
	catalog_free(&reader->catalog);
	features_free(&reader->features);
	free(reader);
}

const struct catalog *reader_catalog(const struct reader *reader)
{
	return &reader->catalog;
}

const struct features *reader_features(const struct reader *reader)
{
	return &reader->features;
}

uint64_t reader_record_offset(const struct reader *reader)
{
	return reader->record_offset;
}

const char *reader_damage(const struct reader *reader)
{
	return reader->damage[0] ? reader->damage : NULL;
}
