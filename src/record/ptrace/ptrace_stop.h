/*
 * One stop of one thread, which is traced for that moment and no longer. The kernel treats the
 * request like a signal, so a system call that is under way may end early. That is mended here.
 * All calls for a stop must come from one thread.
 */
#pragma once

#include "record/ptrace/ptrace_cpu.h"
#include "record/ptrace/ptrace_proc.h"

struct stop {
	struct thread_files *files;
	struct cpu_state state; /* as the thread will go on */
	int signal;		/* that it was about to get */
	bool repeats_call;	/* from its start, so that all its work may be lost */

	/* While the thread does the rest of a read or write that was cut short. */
	bool is_mending, is_in_call;
	struct system_call call; /* its result is the sum so far */
};

enum stop_outcome {
	STOP_PENDING, /* it will stop again */
	STOP_READY,
	STOP_LOST,
};

/* False if the thread is gone, is traced by another, or is not ours to trace. */
bool stop_request(struct stop *stop, struct thread_files *files, pid_t pid);

/* Takes the status that waitid gave for the thread. Unless it is pending, end the stop soon. */
enum stop_outcome stop_advance(struct stop *stop, int status, bool may_mend);

/* Whether the thread is in a call that lets the scheduler end its turn, as a tick would. */
bool stop_is_at_reschedule(const struct stop *stop);

/* Cuts a mending short. */
void stop_end_mending(const struct stop *stop);
void stop_end(const struct stop *stop);

/* Lets go of a thread that has no `struct stop`, as an exec has changed its id. */
void stop_end_unknown(pid_t tid, int status);
