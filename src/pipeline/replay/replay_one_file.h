/* What it takes to write the records of many recordings, one after the other, as one file. */
#pragma once

#include "pipeline/replay/replay.h"

/*
 * Adds the ids of all to a copy of the replay's catalog, and gives their list of build IDs. It
 * fails, saying why, where a reader of that file would mix them up.
 */
MUST_CHECK struct sonde_error *describe_as_one_file(const struct replay *replay,
						    struct catalog *catalog,
						    struct buffer *build_ids);
