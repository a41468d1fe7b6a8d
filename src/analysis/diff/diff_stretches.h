/*
 * Counts each function's stretches: the runs of a thread's samples that are all in it. Samples come
 * at even steps, so they measure a stretch to within one step, however long it is.
 */
#pragma once

#include "pipeline/item.h"

struct stretch_count {
	uint32_t self, total;
};

/* All zeroes is an empty one. */
struct stretches {
	struct table paths;  /* by event and thread: the functions of its last sample */
	struct table counts; /* by event and function */
};

/* Takes any sample. */
MUST_CHECK struct sonde_error *stretches_add(struct stretches *stretches, const struct item *item);
struct stretch_count stretches_of(const struct stretches *stretches, size_t event,
				  const struct function *function);

/* For an inlined function whose cost becomes its caller's. */
MUST_CHECK struct sonde_error *stretches_move_self(struct stretches *stretches, size_t event,
						   const struct function *from,
						   const struct function *to);
void stretches_free(struct stretches *stretches);
