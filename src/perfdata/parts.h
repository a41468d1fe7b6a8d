/* The files that hold a recording: one, or those in the folder of `perf record --threads`. */
#pragma once

#include "perfdata/forecast.h"
#include "perfdata/format.h"

struct part {
	uint8_t *map; /* NULL for a pipe */
	size_t map_size;
	size_t start, end; /* of its records */
	struct stream stream;
	struct forecast forecast;
	unsigned number; /* after "data." */
};

/* The first has the header. */
struct parts {
	VEC(struct part) all;
	bool is_folder, has_gap;
};

/*
 * Opens a file, pipe or folder, and checks its header. The first part's stream is left for the
 * caller to start. A pipe that brings a file, whose features come last, is read to its end.
 */
MUST_CHECK struct sonde_error *parts_open(struct parts *parts, int fd, struct file_header *header);
void parts_free(struct parts *parts);

/* The records lie in this section of the mapping, as far as the file goes. */
void part_start(struct part *part, struct section records);
MUST_CHECK struct sonde_error *parts_make_forecasts(struct parts *parts,
						    const struct catalog *catalog, size_t threads);
