/* The thread that takes records from the backlog, through the pipeline, to the file. */
#pragma once

#include "record/backlog.h"
#include "record/rotation.h"
#include "record/upkeep.h"

struct worker {
	struct backlog *backlog;
	struct store *store;
	bool is_prompt;		   /* writes each batch at once */
	struct rotation *rotation; /* if any; it is set before the first batch is submitted */

	pthread_t thread;
	bool is_running;
	bool has_failed; /* atomic */
	struct sonde_error *error;

	bool has_seen_trace;
	bool is_told_to_switch;
	struct upkeep upkeep;

	pthread_t kallsyms_reader;
	bool reads_kallsyms;

	batch_list taken;
	batch_list held; /* those into which the pipeline may still point */
	uint64_t flushed_at;
};

MUST_CHECK struct sonde_error *worker_start(struct worker *worker, struct backlog *backlog,
					    struct store *store, bool is_prompt);
bool worker_has_failed(const struct worker *worker);

/* Closes the backlog, and waits for all of it to reach the store. False if the time ran out. */
bool worker_wait(struct worker *worker, uint64_t timeout);

/* Makes it start over a system call that it is blocked in. */
void worker_interrupt(struct worker *worker);

/* Waits for as long as it takes, and gives its result. */
MUST_CHECK struct sonde_error *worker_finish(struct worker *worker);
