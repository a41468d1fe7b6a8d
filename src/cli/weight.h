/* --weight: whether a recording's running and waiting time become one wall-clock profile. */
#pragma once

#include "analysis/wall_clock.h"

/* clang-format off */
#define WEIGHT_OPTION(id) \
	{ id, "weight", "WHAT", "samples, period, or wall: running and waiting time together" }
/* clang-format on */

MUST_CHECK struct sonde_error *parse_weight(const char *text, enum weighing *weighing);

/*
 * Adds the wall clock to an open replay if it is due, and says what stands in for it. `event` is
 * the one that the user has asked for, or NULL.
 */
MUST_CHECK struct sonde_error *weight_apply(struct replay *replay, enum weighing weighing,
					    const char *event);

/* For a comparison, which is of the wall clock by default only if both recordings have waits. */
MUST_CHECK struct sonde_error *weight_apply_to_pair(struct replay *a, struct replay *b,
						    enum weighing weighing, const char *event);
