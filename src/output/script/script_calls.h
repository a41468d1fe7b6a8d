/* How deep each thread is in the calls that a trace has shown: the field `callindent`. */
#pragma once

#include "pipeline/item.h"

/* All zeroes at first. */
struct calls {
	struct table threads;
	size_t column_width;
};

/* Takes every branch, shown or not. A return has the depth of its call. */
MUST_CHECK struct sonde_error *calls_follow(struct calls *calls, const struct item *item,
					    size_t *depth);

/* Pads what was put since `start`. The width changes only in steps, so that lines align. */
void calls_end_column(struct calls *calls, struct buffer *out, size_t start);
void calls_free(struct calls *calls);
