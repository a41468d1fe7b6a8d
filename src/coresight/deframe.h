/* The frames in which a sink interleaves the trace of its sources. */
#pragma once

#include "base/base.h"

enum {
	FRAME_SIZE = 16,
	TRACE_IDS = 128,
};

/* The driver writes one where the sink's buffer has wrapped. */
bool frame_is_barrier(const uint8_t *frame);

/*
 * Copies out a frame's bytes of the source `wanted`, and gives how many. `current` is the ID whose
 * turn it is, and starts as 0.
 */
size_t frame_unpack(const uint8_t *frame, uint8_t *current, uint8_t wanted, uint8_t *out);

/* Marks the IDs that a frame switches to. */
void frame_note_ids(const uint8_t *frame, bool seen[TRACE_IDS]);
