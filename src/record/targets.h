/* Whom to record or count: a command, running tasks, or CPUs. */
#pragma once

#include <sonde/sampler.h>

#include "kernel/tasks.h"

struct targets {
	char **command; /* NULL for none; with another target it only sets the duration */
	task_list processes, threads;
	const char *cpu_list;
	VEC(const char *) cgroups; /* each -G as it was typed: a list, with a name for each event */
	bool all_cpus;
};

void targets_free(struct targets *targets);

static inline bool targets_tasks(const struct targets *targets)
{
	return targets->processes.count || targets->threads.count;
}

static inline bool targets_names_cpus(const struct targets *targets)
{
	return targets->all_cpus || targets->cpu_list || targets->cgroups.count;
}

static inline bool targets_none(const struct targets *targets)
{
	return !targets->command && !targets_tasks(targets) && !targets_names_cpus(targets);
}

/* As in perf, no target at all means every CPU. */
static inline bool targets_cpus(const struct targets *targets)
{
	return targets_none(targets) || (targets_names_cpus(targets) && !targets_tasks(targets));
}

static inline bool targets_command(const struct targets *targets)
{
	return !targets_tasks(targets) && !targets_cpus(targets);
}

typedef VEC(struct sonde_target) target_list;

/* What to attach to. A thread is in it once, however often it is named, alone or by its process. */
MUST_CHECK struct sonde_error *targets_list(const struct targets *targets, pid_t command,
					    target_list *list);

bool is_among_tasks(pid_t id, const task_list *tasks);
