/* Shares a list of tasks among threads. */
#pragma once

#include "base/error.h"

enum {
	MAX_THREADS = 16,
};

/* No two tasks that run at once have the same `thread`, which counts up from 0. */
typedef struct sonde_error *parallel_task(void *context, size_t index, size_t thread);

/* How many CPUs we may run on, up to MAX_THREADS. */
size_t usable_threads(void);

/* Starts the tasks in order, on the caller's thread and `threads` - 1 more. Waits for all. */
MUST_CHECK struct sonde_error *parallel_for(size_t count, size_t threads, parallel_task *task,
					    void *context);
