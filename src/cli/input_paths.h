/* The recordings that the words of a command line stand for: files, folders and patterns. */
#pragma once

#include "base/buffer.h"

/* For a command whose operand may be a symbol too. */
bool names_recordings(const char *word);

/* Both are lists of names. A file that is named twice is taken once. */
MUST_CHECK struct sonde_error *find_recordings(const struct buffer *words, struct buffer *paths);
