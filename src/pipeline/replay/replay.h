/* A recording, or many that make one profile, as the source of a pipeline. */
#pragma once

#include "coresight/snapshot.h"
#include "pipeline/trace/trace.h"

/* Takes a record as it is read, while the item sink may run. The offset is in the file. */
typedef struct sonde_error *record_sink(void *context, const struct perf_event_header *record,
					uint64_t offset);

/* What a run could not use. */
struct skipped {
	uint64_t unknown; /* records of types that are newer than sonde */
	uint64_t ownerless, malformed;
	uint64_t user_chains; /* deferred ones that never came */
	bool trace;
};

struct pieces;

/*
 * Of many recordings, `fd` and `reader` are those of the earliest, with the events of all in its
 * catalog. Items have those events and its clock, but their records are as they were read.
 */
struct replay {
	const char *path; /* of many, words that name them */
	int fd;
	struct snapshot snapshot; /* if the path names one; `fd` is then its conversion */
	struct reader *reader;
	struct pipeline *pipeline;
	struct trace trace;
	struct skipped skipped;
	struct buffer kallsyms_path; /* of the kernel's symbols that came with the recording */
	int kallsyms_fd;
	struct pieces *pieces; /* NULL for one recording */

	/* While one of many is being read: that one, and what is added to its times. */
	const struct replay *current;
	uint64_t shift;

	/* For the caller to set, once it is open. */
	struct itrace itrace;
	bool keeps_raw; /* the sink decodes raw data by each recording's own features */

	/* For the caller to set, or leave NULL. They get the context of the item sink. */
	record_sink *on_read;
	struct sonde_error *(*on_wait)(void *context); /* before waiting for a pipe */
	struct sonde_error *(*on_next)(void *context); /* before each of many recordings */

	void (*show_progress)(uint64_t bytes_read, uint64_t size); /* a pipe's size is 0 */
};

/* The recording that the sink's items come from. */
static inline const struct replay *replay_current(const struct replay *replay)
{
	return replay->current ?: replay;
}

/* The path "-" is standard input. Close the replay even if this fails. */
MUST_CHECK struct sonde_error *replay_open(struct replay *replay, const char *path, bool any_owner);

/* The same for a list of names, which must outlast the replay. */
MUST_CHECK struct sonde_error *replay_open_all(struct replay *replay, const struct buffer *paths,
					       bool any_owner);

/* The two halves of replay_open, for a replay that borrows its pipeline. Errors lack the path. */
MUST_CHECK struct sonde_error *replay_open_reader(struct replay *replay, const char *path,
						  bool any_owner);
void replay_attach(struct replay *replay, bool any_owner);

/*
 * Adds to the catalog the events that `itrace` makes of a hardware trace. A run does so itself:
 * this is for a caller that looks at the events before.
 */
MUST_CHECK struct sonde_error *replay_add_trace_events(struct replay *replay);
MUST_CHECK struct sonde_error *replay_run(struct replay *replay, item_sink *sink, void *context);
void replay_close(struct replay *replay);

/* After a run: how many recordings gave it samples. */
size_t replay_count(const struct replay *replay);

/* After a run: why it may not have given all that was recorded, or NULL. */
const char *replay_damage(const struct replay *replay);

/* As uname calls it, or "". */
const char *replay_arch(const struct replay *replay);

/* After a run: the kind of hardware trace that it passed over, such as "Intel PT"; or NULL. */
const char *replay_undecoded_trace(const struct replay *replay);

/* After a run: appends a line, without its end, about all else that it skipped. May add nothing. */
void replay_describe_skipped(const struct replay *replay, struct buffer *out);
