/* A recording's records, one by one or counted. These read it to its end, and print. */
#pragma once

#include "pipeline/replay/replay.h"

/* As `perf report -D`. */
MUST_CHECK struct sonde_error *print_dump(struct replay *replay);

/* As `perf report --stats`. */
MUST_CHECK struct sonde_error *print_stats(struct replay *replay);
