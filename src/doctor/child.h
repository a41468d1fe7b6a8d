/* Child processes that never outlive their parent, and have a socket to it. */
#pragma once

#include "base/error.h"

/* All zeroes is no child. */
struct child {
	pid_t pid; /* 0 once it has been reaped */
	int socket;
};

#define AUTO_CHILD CLEANUP(child_kill)

/* Returns twice, as fork does. In the new process, pid is 0. */
MUST_CHECK struct sonde_error *child_fork(struct child *child);

/* Waits for its end, and returns its status as wait gives it. */
int child_reap(struct child *child);

/* Does not wait: a process that is stuck in the kernel may never end. */
void child_kill(struct child *child);

/* Forks a child to be watched. Once released it runs `body`, which returns 0 or an errno. */
MUST_CHECK struct sonde_error *child_hold(struct child *child, int (*body)(void));

/* Lets it run to its end. An error unless it succeeds. */
MUST_CHECK struct sonde_error *child_release(struct child *child);
