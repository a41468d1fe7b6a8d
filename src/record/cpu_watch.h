/*
 * Notices CPUs that come and go. Events are opened on those that are online at the start, and the
 * kernel stops an event of a whole CPU for good when that goes offline, as in a suspend.
 */
#pragma once

#include "base/table.h"
#include "kernel/cpus.h"

/* All zeroes watches nothing. */
struct cpu_watch {
	struct cpus known;
	struct table generations; /* for each whole CPU that is still measured */
	bool wants_new;
};

/* Just before events are opened: on whole CPUs, those of `list` or all; or else for tasks. */
MUST_CHECK struct sonde_error *cpu_watch_start(struct cpu_watch *watch, bool is_for_whole_cpus,
					       const char *list);
void cpu_watch_free(struct cpu_watch *watch);

/* Tells of each change once. */
void cpu_watch_tell(struct cpu_watch *watch, PRINTF_LIKE(1) void (*notify)(const char *, ...));
