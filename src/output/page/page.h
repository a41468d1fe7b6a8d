/* A recording as one HTML file that needs nothing else. */
#pragma once

#include "analysis/wall_clock.h"

struct page_options {
	enum weighing weighing;
	bool has_source, omits_inlines, keeps_mangled;
};

/* What the user may have expected, and the page lacks. */
struct page_gaps {
	bool samples, exceptions;
	bool lines;	     /* no sample has one */
	size_t source_files; /* that are missing, or changed since the build */
};

/* Runs the replay. */
MUST_CHECK struct sonde_error *put_page(struct buffer *out, struct replay *replay,
					const struct page_options *options, struct page_gaps *gaps);
