/* Shares a list of tasks among threads. */
#pragma once

#include <pthread.h>

#include "base/error.h"

enum {
	MAX_THREADS = 16,
};

/* No two tasks that run at once have the same `thread`, which counts up from 0. */
typedef struct sonde_error *parallel_task(void *context, size_t index, size_t thread);

/* How many CPUs we may run on, up to MAX_THREADS. */
size_t usable_threads(void);

/* All zeroes is one that has nothing to do. */
struct team {
	parallel_task *task;
	void *context;
	size_t count, next;
	size_t helpers;
	struct member {
		struct team *team;
		struct sonde_error *error;
		pthread_t thread;
	} members[MAX_THREADS]; /* the first is the caller */
};

/* Starts the tasks in order, on `threads` - 1 new threads. The team must stay where it is. */
void team_start(struct team *team, size_t count, size_t threads, parallel_task *task,
		void *context);

/* Does the tasks that are not yet started, and waits for the others. */
MUST_CHECK struct sonde_error *team_finish(struct team *team);

/* Both at once. */
MUST_CHECK struct sonde_error *parallel_for(size_t count, size_t threads, parallel_task *task,
					    void *context);
