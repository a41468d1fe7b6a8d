/* The CLOCK_DATA feature, which ties the times of records to the wall clock. */
#pragma once

#include "perfdata/format.h"

/* What to add to a record's time, which may wrap. False if the recording does not tell. */
static inline bool read_wall_offset(const struct features *features, uint64_t *offset)
{
	struct cursor body = feature_body(features, FEATURE_CLOCK_DATA);

	take_u64(&body); /* the version, and the clock's id */

	uint64_t wall = take_u64(&body), then = take_u64(&body);

	*offset = wall - then;
	return !body.overrun;
}
