/*
 * Reads the stacks of threads while they are blocked, as a debugger may, but without stopping them.
 * That needs no right to sample the kernel, and reaches waits that began before the recording or
 * whose switch was not sampled. The worker judges whether a thread kept still meanwhile.
 */
#pragma once

#include <sonde/target.h>

#include "record/stack_roots.h"
#include "record/waits/wait_news.h"
#include "unwind/rule.h"

/* Rings are read one after the other, so only the latest time of each kind is kept. */
struct sleeper {
	pid_t pid, tid, cpu;
	uint64_t ran_at, blocked_at;
	uint64_t read_at; /* the start of the last wait whose stack was taken */
};

/* All zeroes can be freed. */
struct sleepers {
	const struct news_writer *news;
	const struct arch *arch; /* NULL if no stacks are to be read */
	const struct stack_roots *roots;

	struct table by_tid;
	VEC(struct sleeper *) due;
	uint64_t swept_at;
	bool was_refused;
	uint8_t stack[RECORD_MAX_SIZE];
};

void sleepers_free(struct sleepers *sleepers);

/* Finds the thread, or adds it. NULL if memory ran out. */
struct sleeper *sleepers_get(struct sleepers *sleepers, pid_t pid, pid_t tid);
void sleepers_forget(struct sleepers *sleepers, pid_t tid);

/* These add the threads that it has now. */
MUST_CHECK struct sonde_error *sleepers_add_cgroup(struct sleepers *sleepers, const char *name);
MUST_CHECK struct sonde_error *sleepers_add_target(struct sleepers *sleepers,
						   const struct sonde_target *target);

/* Reports the state of each thread, for those that will not switch soon. */
void sleepers_take_census(struct sleepers *sleepers, uint64_t now);

/* Reads the stacks that are missing, those of the oldest waits first, for a limited time. */
void sleepers_read_stacks(struct sleepers *sleepers, uint64_t began, bool young_too);

/* Now and then, looks for threads whose exits went unseen. */
void sleepers_sweep(struct sleepers *sleepers, uint64_t now);

/* Idle tasks, those of other pid namespaces, and the recorder's own have no waits. */
static inline bool has_own_waits(pid_t pid, pid_t tid, pid_t recorder)
{
	return pid > 0 && tid > 0 && pid != recorder;
}
