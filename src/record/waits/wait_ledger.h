/* Stands before the recorder's sink, and follows each thread from one state to the next. */
#pragma once

#include "record/waits/wait_account.h"

/* All zeroes can be freed. */
struct ledger {
	struct wait_outlet outlet;
	struct table accounts; /* by tid */
	pid_t own_pid;
	bool is_on;
	bool awaits_exec; /* of the command, which is running by then */
	uint64_t settled_at;
	uint64_t gap_start, gap_threads, gap_sampled; /* while switches are missing */
};

/* The pipeline's catalog must have an event for each state. */
void ledger_start(struct ledger *ledger, struct pipeline *pipeline, bool starts_at_exec);
void ledger_free(struct ledger *ledger);
