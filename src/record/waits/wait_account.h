/* One thread's time. Each nanosecond from its first switch on goes into exactly one sample. */
#pragma once

#include "pipeline/pipeline.h"
#include "record/waits/wait_pools.h"

/* Where accounts write their samples. */
struct wait_outlet {
	struct pipeline *pipeline;
	item_sink *sink;
	void *context;
	const struct catalog_event *events[WALL_STATES];
	uint64_t now; /* it never goes back */
};

/* What is known of a thread before its first switch, or after its exit. */
enum phase {
	PHASE_NORMAL,
	PHASE_SEEN_RUNNABLE, /* running or preempted, as its next record will show */
	PHASE_SEEN_BLOCKED,
	PHASE_FORKED, /* waiting for its first turn, if it is followed at all */
	PHASE_EXITED,
};

struct account {
	struct wait_outlet *outlet;
	pid_t pid, tid, cpu;
	char comm[COMM_SIZE];

	enum wall_state state;
	enum phase phase;
	uint64_t began, paid_until; /* of that state */

	/* Of the current wait, or of the one that a running thread is about to begin. */
	struct wait_stack *stack;
	uint64_t stride; /* how many waits it stands for; 0 if it was read from the sleeper */

	uint64_t unsampled, clock_period; /* running time that no sample has stood for yet */
	wait_pools pools;
};

void account_free(struct account *account);

/* Ends the current state, and begins another. */
MUST_CHECK struct sonde_error *account_enter(struct account *account, enum wall_state state);

/* Takes a sample with MISC_STACK_AT_SWITCH or MISC_STACK_OF_SLEEPER, if it fits. */
MUST_CHECK struct sonde_error *account_take_stack(struct account *account, const struct item *item);

/* Passes a sample of the clock on, for no more time than the thread has run. */
MUST_CHECK struct sonde_error *account_take_clock(struct account *account, const struct item *item);

/* Writes what has gathered, an open wait included. Unless `is_last`, a little may be held back. */
MUST_CHECK struct sonde_error *account_settle(struct account *account, bool is_last);

/* Writes the estimates whose code has just been replaced, ahead of the record that says so. */
MUST_CHECK struct sonde_error *account_take_space(struct account *account,
						  const struct space *space);

/* Gives the current state up, and returns its time that no sample has. */
uint64_t account_abandon(struct account *account);
