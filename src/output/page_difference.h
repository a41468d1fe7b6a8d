/* The page of two profiles, which draws a differential flame graph. */
#pragma once

#include "output/diff.h"

struct page_side {
	const struct replay *replay; /* after its run */
	const struct profile *profile;
	size_t event;
};

/* Gives functions that match the same number, below UINT64_MAX. Side 0 is the earlier. */
typedef struct sonde_error *function_matcher(void *context, size_t side,
					     const struct function *function, uint64_t *number);

/* Appends the HTML. */
MUST_CHECK struct sonde_error *put_comparison_page(struct buffer *out,
						   struct comparison *comparison);
MUST_CHECK struct sonde_error *put_difference_page(struct buffer *out,
						   const struct page_side sides[2],
						   function_matcher *match, void *context);
