/* A unit's line table: the file and line that each of its instructions came from. */
#pragma once

#include "binary/dwarf/dwarf_ranges.h"

struct line_row {
	uint64_t address;
	uint32_t file, line;
};

struct line_file {
	const char *name;
	uint64_t directory;
	char *path; /* on first use */
};

typedef VEC(struct line_file) line_files;

/* All zeroes is an empty one. */
struct lines {
	const char *unit_directory;
	line_files directories, files;
	VEC(struct line_row) rows;
	struct spans sequences; /* owned by a first row, and above bit 32 a number of rows */
};

/* A damaged sequence is left out, and a table that cannot be parsed stays empty. */
MUST_CHECK struct sonde_error *lines_read(struct lines *lines, const struct dwarf_unit *unit);
void lines_free(struct lines *lines);

/* NULL if no row covers the address. */
const struct line_row *lines_find(const struct lines *lines, uint64_t address);

/* The path is NULL if the table has no such file. It lasts as long as the table. */
MUST_CHECK struct sonde_error *lines_path(struct lines *lines, uint32_t file, const char **path);
