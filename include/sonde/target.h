/* What samplers and counters can be attached to. */
#ifndef SONDE_TARGET_H
#define SONDE_TARGET_H

#include <stddef.h>
#include <sys/types.h>

enum sonde_target_kind {
	SONDE_TARGET_THREAD,  /* the thread `id`; 0 is the calling one */
	SONDE_TARGET_PROCESS, /* every thread that the process `id` has now; 0 is this one */
	SONDE_TARGET_CGROUP,  /* every task in `cgroup`: a directory, or a name below the mount */
	SONDE_TARGET_CPUS,    /* every task */
};

/*
 * Like every struct of options, it starts with its own size, and members that are left zero take
 * their defaults. So a program works with older and newer libraries, unless it sets a member that
 * the library does not know, which is an error.
 */
struct sonde_target {
	size_t size;
	enum sonde_target_kind kind;
	pid_t id;
	/* If nothing has this path, it is taken from where the perf_event controller is mounted. */
	const char *cgroup;
};

#endif
