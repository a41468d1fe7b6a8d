/* Where a recording's memory accesses were served, what they cost, and whose they were. */
#pragma once

#include "output/mem/mem_rows.h"

struct overview_options {
	enum sonde_operation only; /* as in `struct accesses` */
	uint64_t line_size;	   /* 0 for the recording's */
	uint64_t rows;		   /* of a table; 0 for the default */
	size_t columns;
	bool as_json, keeps_mangled, has_full_paths;
};

/* Runs the replay. It fails, saying how to record them, if there are no accesses. */
MUST_CHECK struct sonde_error *print_overview(struct replay *replay,
					      const struct overview_options *options);

/* That of the first cache that the recording lists. */
uint64_t recorded_line_size(const struct replay *replay);

/* The two forms that it takes. A table has at most `rows`. */
MUST_CHECK struct sonde_error *put_overview_text(struct buffer *out, struct overview *overview,
						 size_t rows, size_t columns);
MUST_CHECK struct sonde_error *put_overview_json(struct buffer *out, struct overview *overview,
						 size_t rows);
