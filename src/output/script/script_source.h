/* Lines of source files, for the field `srccode`. */
#pragma once

#include "process/site.h"

struct source_text;

/* All zeroes is an empty one. */
struct source_lines {
	VEC(struct source_text *) files;
	struct table by_path_pointer;
	struct table last_by_thread;
	bool has_warned;
};

/* The scope's line without its end, if it can be read. The text lasts as long as `lines`. */
MUST_CHECK struct sonde_error *source_line_of(struct source_lines *lines, const struct scope *scope,
					      const char **text);

/* As in "|13       total++;\n", unless it is the last that the thread was given. */
MUST_CHECK struct sonde_error *put_source_code(struct buffer *out, struct source_lines *lines,
					       const struct scope *scope, pid_t tid);
void source_lines_free(struct source_lines *lines);
