/* Cuts a mapped file or a pipe into records, and inflates those that are compressed. */
#pragma once

#include <zstd.h>

#include "abi/record.h"
#include "base/vec.h"

/* Memory that has been read to its end, but whose records may still be in use. */
struct block {
	uint8_t *bytes;
	size_t mapped_size; /* 0 if it is on the heap */
	uint64_t newest, end_position;
	unsigned age; /* in calls of stream_recycle, since its records were passed on */
};

/* Bytes not yet parsed, and the room after them in their block. */
struct window {
	uint8_t *block;
	const uint8_t *pos;
	uint8_t *end, *limit;
	uint64_t newest; /* among the block's records */
};

struct stream {
	/* For the caller to read. */
	uint64_t offset;	/* in the file, of what has not been read */
	uint64_t record_offset; /* of the last record, or the compressed one that it came out of */
	uint64_t position;	/* the sum of the records' sizes */
	uint64_t pieces;	/* compressed records so far */
	uint32_t piece_type;
	struct buffer tracing_data;
	struct cursor trace; /* what followed the last AUXTRACE record, or as much as is there */
	const char *damage;
	bool ended, ended_inside_record;

	bool keeps_trace; /* for the caller to set, or else that of a pipe is passed over */
	struct buffer kept_trace;

	int fd;
	uint8_t *map; /* the whole file, or NULL for a pipe */
	size_t map_retired;
	struct window input, inflated, realigned, *source;
	VEC(struct block) retired;
	VEC(uint8_t *) spare;
	size_t heap_size; /* of all its blocks */

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer piece; /* what is left of the current compressed record */
	bool zstd_has_more;
};

/* read(2), but it waits even if another program has left the descriptor non-blocking. */
ssize_t read_waiting(int fd, void *bytes, size_t size);

/* The descriptor and the mapping stay the caller's. */
struct stream stream_of_pipe(int fd, size_t offset);
struct stream stream_of_map(uint8_t *map, size_t start, size_t end);
void stream_free(struct stream *stream);

/* The next record, aligned to 8 bytes. NULL at the end, or if it would have to wait and may not. */
MUST_CHECK struct sonde_error *stream_next(struct stream *stream, bool may_wait,
					   const struct perf_event_header **record);

/* Notes the time of the record that was just given. */
static inline void stream_stamp(struct stream *stream, uint64_t time)
{
	stream->source->newest = MAX(stream->source->newest, time);
}

/* Frees the records that are before `time` or `position`, after `delay` more calls. */
void stream_recycle(struct stream *stream, uint64_t time, uint64_t position, unsigned delay);
