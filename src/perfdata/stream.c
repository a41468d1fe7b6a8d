#include "perfdata/stream.h"

#include <poll.h>
#include <sys/mman.h>
#include <zstd_errors.h>

enum {
	BLOCK_SIZE = KiB(512),
	MAP_STEP = MiB(2),   /* one fault may map this much, so it is no use to drop less */
	RESIDENT_STEPS = 24, /* records that wait for longer give their pages up meanwhile */

	/* Inflated records wait in memory for their turn, so a few bytes could fill it. */
	HEAP_ALLOWANCE = MiB(256),
	HEAP_PER_BYTE = 256, /* of the file so far */
};

struct stream stream_of_pipe(int fd, size_t offset)
{
	return (struct stream){ .offset = offset, .fd = fd };
}

struct stream stream_of_map(uint8_t *map, size_t start, size_t end)
{
	return (struct stream){ .offset = start,
				.map = map,
				.input = { .pos = map + start, .end = map + end } };
}

void stream_free(struct stream *stream)
{
	free(stream->input.block);
	free(stream->inflated.block);
	free(stream->realigned.block);
	vec_each(block, &stream->retired)
		if (!block->mapped_size)
			free(block->bytes);
	vec_each(block, &stream->spare)
		free(*block);
	vec_free(&stream->retired);
	vec_free(&stream->spare);
	buffer_free(&stream->tracing_data);
	buffer_free(&stream->kept_trace);
	ZSTD_freeDCtx(stream->zstd);
}

static size_t window_size(const struct window *window)
{
	return (size_t)(window->end - window->pos);
}

/* Leaves room for a record. Earlier records stay where they are, as the caller may hold them. */
static struct sonde_error *window_make_room(struct stream *stream, struct window *window)
{
	size_t kept = window_size(window);

	if (window->block && window->limit - window->end > UINT16_MAX)
		return NULL;
	TRY_ALLOC(!window->block || vec_reserve(&stream->retired, 1));

	stream->heap_size += stream->spare.count ? 0 : BLOCK_SIZE;

	uint8_t *block = stream->spare.count ? stream->spare.items[--stream->spare.count]
					     : malloc(BLOCK_SIZE);

	TRY_ALLOC(block);
	if (window->block && window->pos) {
		memcpy(block, window->pos, kept);
		stream->retired.items[stream->retired.count++] =
			(struct block){ window->block, 0, window->newest, stream->position };
	}
	*window = (struct window){ block, block, block + kept, block + BLOCK_SIZE };
	return NULL;
}

/* Mapped pages come back when they are touched, so this is always safe. */
static void drop_pages(const struct block *block)
{
	if (block->mapped_size)
		madvise(block->bytes, block->mapped_size, MADV_DONTNEED);
}

static struct sonde_error *retire_pages(struct stream *stream)
{
	size_t size = (stream->offset - stream->map_retired) / MAP_STEP * MAP_STEP;
	struct block block = { stream->map + stream->map_retired, size, stream->input.newest,
			       stream->position };

	TRY_ALLOC(vec_push(&stream->retired, block));
	stream->map_retired += size;
	stream->input.newest = 0;
	if (stream->retired.count > RESIDENT_STEPS)
		drop_pages(&stream->retired.items[stream->retired.count - 1 - RESIDENT_STEPS]);
	return NULL;
}

void stream_recycle(struct stream *stream, uint64_t time, uint64_t position, unsigned delay)
{
	size_t kept = 0;

	vec_each(block, &stream->retired) {
		block->age += block->age || block->newest < time || block->end_position < position;
		if (block->age <= delay)
			stream->retired.items[kept++] = *block;
		else if (block->mapped_size)
			drop_pages(block);
		else if (!vec_push(&stream->spare, block->bytes))
			free(block->bytes);
	}
	stream->retired.count = kept;
}

static void end_with_damage(struct stream *stream, const char *damage)
{
	stream->damage = damage;
	stream->ended = true;
}

static void end_of_input(struct stream *stream, bool inside_record)
{
	stream->ended_inside_record = inside_record || window_size(&stream->inflated);
	stream->ended = true;
}

static bool is_readable(int fd, int timeout)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, timeout)) != 0;
}

/* Adds at most `size` bytes to the input, or else ends the stream. */
static struct sonde_error *read_more(struct stream *stream, uint64_t size, bool inside_record)
{
	struct window *input = &stream->input;
	ssize_t got = 0;

	if (!stream->map) {
		TRY(window_make_room(stream, input));
		got = read_waiting(stream->fd, input->end,
				   MIN(size, (size_t)(input->limit - input->end)));
	}
	if (got < 0)
		return error_errno("cannot read");
	if (!got)
		end_of_input(stream, inside_record);
	input->end += got;
	return NULL;
}

ssize_t read_waiting(int fd, void *bytes, size_t size)
{
	ssize_t got;

	do {
		got = TEMP_FAILURE_RETRY(read(fd, bytes, size));
	} while (got < 0 && errno == EAGAIN && is_readable(fd, -1));
	return got;
}

/* Passes over the bytes that follow some records, and appends them to `kept` unless it is NULL. */
static struct sonde_error *pass_payload(struct stream *stream, uint64_t size, struct buffer *kept)
{
	struct window *input = &stream->input;

	while (size && !stream->ended) {
		bool was_empty = !window_size(input);

		if (was_empty)
			TRY(read_more(stream, size, true));

		size_t part = MIN(size, window_size(input));

		if (kept)
			put_bytes(kept, input->pos, part);
		if (was_empty) /* so a long trace goes through the same room */
			input->end -= part;
		else
			input->pos += part;
		stream->offset += part;
		size -= part;
	}
	return kept ? buffer_check(kept) : NULL;
}

static struct sonde_error *take_trace(struct stream *stream, uint64_t size)
{
	struct buffer *kept = &stream->kept_trace;

	kept->size = 0;
	stream->trace = cursor_over(stream->input.pos, MIN(size, window_size(&stream->input)));
	TRY(pass_payload(stream, size, !stream->map && stream->keeps_trace ? kept : NULL));
	if (!stream->map)
		stream->trace = cursor_over(kept->data, kept->size);
	return NULL;
}

/* Reading on may move the input to another block, so the record must not stay there. */
static struct sonde_error *take_payload(struct stream *stream,
					const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_AUXTRACE)
		return take_trace(stream, take_u64(&body));

	size_t size = take_u32(&body);
	size_t inside = cursor_left(&body) >= size ? size : 0; /* where old simpleperfs put it */

	stream->tracing_data.size = 0;
	put_bytes(&stream->tracing_data, body.pos, inside);
	return pass_payload(stream, align8(size - inside), &stream->tracing_data);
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

static void start_piece(struct stream *stream, uint32_t type, struct cursor body)
{
	if (type == RECORD_COMPRESSED2)
		body = take_cursor(&body, take_u64(&body));
	stream->piece = (ZSTD_inBuffer){ body.pos, cursor_left(&body) };
	stream->zstd_has_more = true;
	stream->piece_type = type;
	stream->pieces++;
}

static struct sonde_error *take_record(struct stream *stream, struct window *window,
				       const struct perf_event_header **record)
{
	const uint8_t *bytes = window->pos;
	struct perf_event_header header = first_header(window);
	size_t size = header.size;
	bool has_payload = header.type == RECORD_AUXTRACE || header.type == RECORD_TRACING_DATA;

	if (size < sizeof header) {
		end_with_damage(stream, "a record is smaller than its header");
		return NULL;
	}
	window->pos += size;
	if (window == &stream->input) {
		stream->record_offset = stream->offset;
		stream->offset += size;
		if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2) {
			start_piece(stream, header.type,
				    cursor_over(bytes + sizeof header, size - sizeof header));
			return NULL;
		}
	}
	if ((uintptr_t)bytes % sizeof(uint64_t) || has_payload) {
		window = &stream->realigned;
		TRY(window_make_room(stream, window));
		bytes = memcpy(window->end, bytes, size);
		window->pos = window->end += align8(size);
	}
	stream->source = window;
	stream->position += size;
	*record = (const void *)bytes;
	return has_payload ? take_payload(stream, *record) : NULL;
}

static struct sonde_error *inflate_more(struct stream *stream)
{
	struct window *inflated = &stream->inflated;

	if (stream->heap_size > HEAP_ALLOWANCE + HEAP_PER_BYTE * stream->offset) {
		end_with_damage(stream, "too much compressed data waits in memory, by the record "
					"that ends");
		return NULL;
	}
	TRY_ALLOC(stream->zstd || (stream->zstd = ZSTD_createDCtx()));
	TRY(window_make_room(stream, inflated));

	ZSTD_outBuffer out = { inflated->end, (size_t)(inflated->limit - inflated->end) };
	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->piece);

	TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
	if (ZSTD_isError(result)) {
		end_with_damage(stream, "compressed data is corrupt in the record that ends");
		return NULL;
	}
	inflated->end += out.pos;
	stream->zstd_has_more = stream->piece.pos < stream->piece.size || out.pos == out.size;
	return NULL;
}

struct sonde_error *stream_next(struct stream *stream, bool may_wait,
				const struct perf_event_header **record)
{
	*record = NULL;
	while (!*record && !stream->ended) {
		if (holds_record(&stream->inflated))
			TRY(take_record(stream, &stream->inflated, record));
		else if (stream->zstd_has_more)
			TRY(inflate_more(stream));
		else if (stream->map && stream->offset - stream->map_retired >= MAP_STEP)
			TRY(retire_pages(stream));
		else if (holds_record(&stream->input))
			TRY(take_record(stream, &stream->input, record));
		else if (may_wait || stream->map || is_readable(stream->fd, 0))
			TRY(read_more(stream, BLOCK_SIZE, window_size(&stream->input)));
		else
			break;
	}
	return NULL;
}
