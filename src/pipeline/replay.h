/* A recording as the source of a pipeline. */
#pragma once

#include "perfdata/reader.h"
#include "pipeline/pipeline.h"

/* Takes a record as it is read, before time order. The offset is in the file. */
typedef struct sonde_error *record_sink(void *context, const struct perf_event_header *record,
					uint64_t offset);

struct replay {
	const char *path;
	int fd;
	struct reader *reader;
	struct pipeline *pipeline;

	/* For the caller to set, or leave NULL. They get the context of the item sink. */
	record_sink *on_read;
	struct sonde_error *(*on_wait)(void *context); /* before waiting for a pipe */

	void (*show_progress)(uint64_t bytes_read, uint64_t size); /* a pipe's size is 0 */
};

/* The path "-" is standard input. Close the replay even if this fails. */
MUST_CHECK struct sonde_error *replay_open(struct replay *replay, const char *path, bool any_owner);
MUST_CHECK struct sonde_error *replay_run(struct replay *replay, item_sink *sink, void *context);
void replay_close(struct replay *replay);

/* As uname calls it, or "". A pipe tells it only among its records. */
const char *replay_arch(const struct replay *replay);
