#pragma once

#include "base/buffer.h"

/* Appends a whole gzip stream. The levels are those of gzip. */
MUST_CHECK struct sonde_error *put_gzip(struct buffer *out, const struct buffer *plain, int level);
