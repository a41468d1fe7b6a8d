/* Lists of names: strings that follow one another in a buffer, each with its NUL. */
#pragma once

#include "base/buffer.h"

/* Moves *name to the next one, or from NULL to the first. False at the end. */
bool names_next(const struct buffer *names, const char **name);
size_t names_count(const struct buffer *names);

/* The list's own spelling of `name`, in whatever case; or NULL. */
const char *names_find(const struct buffer *names, const char *name);

/* Appends a directory's entries, in order. One that does not exist has none. */
MUST_CHECK struct sonde_error *names_from_directory(int directory, const char *path,
						    struct buffer *names);

/* The one that `name` may be a slip for, or else the start of; or NULL. */
const char *names_nearest(const struct buffer *known, const char *name);

/* Says that there is no `kind` called `name`, and suggests the nearest of `known` if it is near. */
MAKES_ERROR struct sonde_error *names_error_unknown(const char *kind, const char *name,
						    const struct buffer *known);

/* The same for what may be perf's and not ours. It also lists all of `known`. */
MAKES_ERROR struct sonde_error *names_error_unsupported(const char *kind, const char *name,
							const struct buffer *known);
