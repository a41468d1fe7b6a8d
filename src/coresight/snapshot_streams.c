#include "coresight/snapshot_streams.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/untrusted.h"

enum {
	SMALL_SNAPSHOT = MiB(8),
	READ_SIZE = KiB(64),
	ID_MASK = 0x7f,
	FLAGS_AT = FRAME_SIZE - 1,
	FRAME_SYNC = 0x7fffffff,
	SYNCS_OF_BARRIER = 4, /* Linux marks lost trace so */
	DSTREAM_BLOCK = 512,
	DSTREAM_PAYLOAD = 504,
};

struct splitter {
	const struct snapshot *snapshot;
	enum buffer_format format;
	struct unit_stream *by_id[ID_MASK + 1];
	uint64_t position;
	uint32_t last_bytes;
	uint8_t frame[FRAME_SIZE], id;
	size_t filled, syncs; /* the second since the last frame */
	bool is_aligned;
};

struct sonde_error *snapshot_scratch_file(const struct snapshot *snapshot, int *fd)
{
	uint64_t size = 0;

	vec_each(buffer, &snapshot->buffers)
		size += buffer->size;
	*fd = size < SMALL_SNAPSHOT ? memfd_create("snapshot", MFD_CLOEXEC) : -1;
	if (*fd < 0)
		*fd = open_unnamed_file();
	return *fd < 0 ? error_errno("its trace cannot be copied to %s (TMPDIR)",
				     temporary_folder())
		       : NULL;
}

static void add_bytes(struct unit_stream *stream, const uint8_t *bytes, size_t size)
{
	if (stream)
		stream->size += fwrite_unlocked(bytes, 1, size, stream->file);
}

static struct sonde_error *end_stretches(struct splitter *splitter)
{
	for (size_t id = 0; id <= ID_MASK; id++) {
		struct unit_stream *stream = splitter->by_id[id];
		size_t count = stream ? stream->ends.count : 0;

		if (stream && stream->size > (count ? stream->ends.items[count - 1] : 0))
			TRY_ALLOC(vec_push(&stream->ends, stream->size));
	}
	splitter->id = 0;
	return NULL;
}

static void split_frame(struct splitter *splitter)
{
	const uint8_t *frame = splitter->frame;
	uint8_t ids[1 + FRAME_SIZE / 2] = { splitter->id }, bytes[FRAME_SIZE];
	size_t count = 1;

	for (size_t at = 0; at < FRAME_SIZE; at += 2)
		if (frame[at] & 1 && !memchr(ids, frame[at] >> 1, count))
			ids[count++] = frame[at] >> 1;
	for (size_t i = 0; i < count; i++) {
		splitter->id = ids[0];
		add_bytes(splitter->by_id[ids[i]], bytes,
			  frame_unpack(frame, &splitter->id, ids[i], bytes));
	}
}

/* No ID is 0x7f, so an even byte of 0xff starts a half of a frame sync, or a halfword sync. */
static struct sonde_error *add_framed(struct splitter *splitter, uint8_t byte)
{
	splitter->last_bytes = splitter->last_bytes >> 8 | (uint32_t)byte << 24;
	if (splitter->last_bytes == FRAME_SYNC) {
		splitter->is_aligned = true;
		splitter->filled = 0;
		return ++splitter->syncs == SYNCS_OF_BARRIER && splitter->format == BUFFER_FRAMED
			       ? end_stretches(splitter)
			       : NULL;
	}
	splitter->frame[splitter->filled++] = byte;
	if (splitter->filled % 2 == 0 && splitter->frame[splitter->filled - 2] == UINT8_MAX)
		splitter->filled -= 2;
	if (splitter->filled < FRAME_SIZE)
		return NULL;
	if (splitter->is_aligned)
		split_frame(splitter);
	splitter->filled = splitter->syncs = 0;
	return NULL;
}

static struct sonde_error *split_bytes(struct splitter *splitter, const uint8_t *bytes, size_t size)
{
	if (splitter->format == BUFFER_RAW) {
		add_bytes(splitter->by_id[0], bytes, size);
		return NULL;
	}
	for (size_t i = 0; i < size; i++)
		if (splitter->position++ % DSTREAM_BLOCK < DSTREAM_PAYLOAD ||
		    splitter->format != BUFFER_DSTREAM)
			TRY(add_framed(splitter, bytes[i]));
	return NULL;
}

/* No more than `left` is read, as the file may be growing. */
static struct sonde_error *split_file(struct splitter *splitter, const char *path, uint64_t *left)
{
	struct stat status;
	AUTO_CLOSE int fd = open_regular_at(AT_FDCWD, path, O_NOFOLLOW, &status);
	AUTO_FREE uint8_t *bytes = malloc(READ_SIZE);

	TRY_ALLOC(bytes);
	for (ssize_t got = 1; got && *left; *left -= (size_t)got) {
		got = fd < 0 ? -1 : read(fd, bytes, MIN(*left, READ_SIZE));
		if (got < 0)
			return error_errno("%s", path);
		TRY(split_bytes(splitter, bytes, (size_t)got));
	}
	return NULL;
}

static struct sonde_error *add_unit(struct splitter *splitter, const struct snapshot_unit *unit,
				    struct unit_stream *stream)
{
	const char *buffer = splitter->snapshot->buffers.items[unit->buffer].name;
	bool is_raw = splitter->format == BUFFER_RAW;
	unsigned id = is_raw ? 0 : unit->registers[SNAPSHOT_TRACEIDR] & ID_MASK;
	AUTO_CLOSE int fd = -1;

	if (!is_raw && (!id || id > LAST_TRACE_ID))
		return NULL; /* it was not set up */
	if (splitter->by_id[id] && is_raw)
		return error_new(EBADMSG, "the buffer %s has no frames, but several sources",
				 buffer);
	if (splitter->by_id[id])
		return error_new(EBADMSG, "two sources of the buffer %s have the trace ID %#x",
				 buffer, id);
	TRY(snapshot_scratch_file(splitter->snapshot, &fd));
	TRY_ALLOC(stream->file = fdopen(fd, "w+"));
	fd = -1;
	splitter->by_id[id] = stream;
	return NULL;
}

static struct sonde_error *split_buffer(const struct snapshot *snapshot, size_t index,
					struct unit_stream *streams)
{
	const struct snapshot_buffer *buffer = &snapshot->buffers.items[index];
	struct splitter splitter = { snapshot, buffer->format,
				     .is_aligned = buffer->format != BUFFER_DSTREAM };
	uint64_t left = 0;

	for (size_t i = 0; i < snapshot->units.count; i++) {
		if (snapshot->units.items[i].buffer != index)
			continue;
		TRY(add_unit(&splitter, &snapshot->units.items[i], &streams[i]));
		left = buffer->size;
	}
	vec_each(path, &buffer->paths)
		TRY(split_file(&splitter, *path, &left));
	return end_stretches(&splitter);
}

struct sonde_error *snapshot_split_streams(const struct snapshot *snapshot,
					   struct unit_stream *streams)
{
	for (size_t i = 0; i < snapshot->buffers.count; i++)
		TRY(split_buffer(snapshot, i, streams));
	for (size_t i = 0; i < snapshot->units.count; i++)
		if (streams[i].file &&
		    (fseek(streams[i].file, 0, SEEK_SET) || ferror(streams[i].file)))
			return error_errno("its trace cannot be copied to %s (TMPDIR)",
					   temporary_folder());
	return NULL;
}

void unit_stream_free(struct unit_stream *stream)
{
	if (stream->file)
		fclose(stream->file);
	vec_free(&stream->ends);
}

void put_trace_frame(struct buffer *out, uint8_t id, const uint8_t *bytes, size_t size)
{
	uint8_t frame[FRAME_SIZE] = { (uint8_t)(id << 1 | 1) };

	memcpy(frame + 1, bytes, size);
	for (size_t at = 2; at <= size; at += 2) {
		frame[FLAGS_AT] |= (frame[at] & 1) << at / 2;
		frame[at] &= ~1U;
	}
	/* The rest goes to ID 0, which can only be named in an even byte. */
	if (size % 2) {
		frame[size + 1] = 1;
	} else if (size < FRAME_PAYLOAD) {
		frame[size] = 1;
		frame[size + 1] = bytes[size - 1];
		frame[FLAGS_AT] |= 1 << size / 2;
	}
	put_bytes(out, frame, sizeof frame);
}
