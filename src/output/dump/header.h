/* What a recording says about itself, as `perf report --header-only` prints it. */
#pragma once

#include "pipeline/replay/replay.h"

/* Lines that start with '#'. With `in_full`, also the long ones that perf's -I adds. */
MUST_CHECK struct sonde_error *put_header(struct buffer *out, const struct replay *replay,
					  bool in_full);

/* One feature, in full. False if it is unknown, or the empty one that ends a pipe's list. */
bool put_feature(struct buffer *out, const struct replay *replay, uint64_t feature,
		 struct cursor body);
