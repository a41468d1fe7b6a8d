/* One recording, from opening the events to finishing the file. */
#pragma once

#include "record/control.h"
#include "record/cpu_watch.h"
#include "record/destination.h"
#include "record/options.h"
#include "record/signals.h"
#include "record/source.h"
#include "record/worker.h"

struct recorder {
	const struct record_options *options;
	struct command command;
	struct signals signals;
	struct destination destination;
	struct control control;
	struct source source;
	struct cpu_watch cpu_watch;
	struct catalog catalog;
	struct backlog backlog;
	struct pipeline *pipeline;
	struct store store;
	struct rotation rotation;
	struct worker worker;

	uint64_t started_at, drained_at, submitted_at, exec_seen_at, cpus_seen_at;
	uint64_t wakeups; /* by the rings */
	size_t toggles_done, bytes_since_snapshot;
	bool has_ended;
	bool ended_command; /* we did, as the recording was over */
};

/*
 * Returns with the events open and the command running. If it fails, no file has changed.
 * Close the recorder in either case.
 */
MUST_CHECK struct sonde_error *recorder_start(struct recorder *recorder,
					      const struct record_options *options);

/* Records until the target ends, the duration is over, or a signal asks; then finishes the file. */
MUST_CHECK struct sonde_error *recorder_run(struct recorder *recorder);

/* The command may outlive the recording. Signals go on being passed to it. */
void recorder_wait_for_command(struct recorder *recorder);

void recorder_close(struct recorder *recorder);
