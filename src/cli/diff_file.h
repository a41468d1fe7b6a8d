/* The file that `diff -o` writes. Its ending says in which format. */
#pragma once

#include "output/diff/diff.h"

MUST_CHECK struct sonde_error *check_diff_file_name(const char *path);
MUST_CHECK struct sonde_error *protect_inputs(const struct comparison *comparison,
					      const char *path);
MUST_CHECK struct sonde_error *write_diff_file(struct comparison *comparison, const char *path);
