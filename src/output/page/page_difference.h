/* The page of two profiles, which draws a differential flame graph. */
#pragma once

#include "output/diff/diff.h"

/* Appends the HTML. */
MUST_CHECK struct sonde_error *put_comparison_page(struct buffer *out,
						   struct comparison *comparison);
