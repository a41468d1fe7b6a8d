/* A recording as the source of a pipeline. */
#pragma once

#include "perfdata/reader.h"
#include "pipeline/pipeline.h"

struct replay {
	const char *path;
	int fd;
	struct reader *reader;
	struct pipeline *pipeline;
};

/* The path "-" is standard input. Close the replay even if this fails. */
MUST_CHECK struct sonde_error *replay_open(struct replay *replay, const char *path, bool any_owner);
MUST_CHECK struct sonde_error *replay_run(struct replay *replay, item_sink *sink, void *context);
void replay_close(struct replay *replay);

/* As uname calls it, or "". A pipe tells it only among its records. */
const char *replay_arch(const struct replay *replay);
