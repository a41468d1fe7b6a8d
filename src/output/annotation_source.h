/* The source files of annotations: where they are on this machine, and whether they still fit. */
#pragma once

#include "output/script/script_source.h"

/* All zeroes, but for the first two. */
struct source_finder {
	const char *prefix; /* to put before absolute paths; may be NULL */
	size_t strip;	    /* how many of their folders it replaces */
	struct table files; /* by the pointer to the path as compiled */
	struct source_lines lines;
};

enum source_state {
	SOURCE_FOUND,
	SOURCE_MISSING,
	SOURCE_CHANGED, /* since the build */
};

struct source_code {
	const char *text; /* not yet printable; NULL if it cannot be read */
	enum source_state state;
	const char *path; /* where it was looked for; NULL if the scope has no line */
};

/* The strings last as long as the finder. */
MUST_CHECK struct sonde_error *source_find(struct source_finder *finder, const struct scope *scope,
					   struct source_code *code);
void source_finder_free(struct source_finder *finder);

/* Printable, with its tabs expanded. */
void put_source_text(struct buffer *out, const char *text);
