/*
 * Splits a snapshot's buffers into the bytes of each unit. Without timestamps perf cannot tell the
 * cores of one buffer apart, and as queues of their own they are decoded in parallel.
 */
#pragma once

#include <stdio.h>

#include "coresight/deframe.h"
#include "coresight/snapshot.h"

enum {
	FRAME_PAYLOAD = 14, /* of one that starts with its ID */
	LAST_TRACE_ID = 0x6f,
};

/* All zeroes is an empty one. */
struct unit_stream {
	FILE *file; /* unnamed, and rewound once it is complete */
	uint64_t size;
	VEC(uint64_t) ends; /* of the stretches, between which trace was lost */
};

/* A file without a name: in memory if the snapshot is small, and else in TMPDIR. */
MUST_CHECK struct sonde_error *snapshot_scratch_file(const struct snapshot *snapshot, int *fd);

/* `streams` has one for each unit. Free them even if this fails. */
MUST_CHECK struct sonde_error *snapshot_split_streams(const struct snapshot *snapshot,
						      struct unit_stream *streams);
void unit_stream_free(struct unit_stream *stream);

/* Appends a frame that holds from 1 to FRAME_PAYLOAD bytes of one ID. */
void put_trace_frame(struct buffer *out, uint8_t id, const uint8_t *bytes, size_t size);
