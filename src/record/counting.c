#include "record/counting.h"

#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/cgroup.h"
#include "kernel/probe.h"
#include "record/default_counts.h"
#include "record/limits.h"

/* How soon we see that the tasks have ended. Only a ring or a recent kernel could tell us. */
#define TASK_CHECK_NS (20 * NS_PER_MS)

struct run {
	struct counting *counting;
	lap_handler *handle;
	void *context;
	struct sonde_counter *counter;
	uint64_t start;
	struct lap lap; /* the latest */
};

struct sonde_error *counting_start(struct counting *counting,
				   const struct counting_options *options)
{
	struct abilities abilities;

	*counting = (struct counting){ options, .signals.fd = -1 };
	TRY(probe_abilities(options->events, targets_cpus(&options->targets), &abilities));
	counting->kernel_denied = !abilities.kernel_mode;
	if (!sonde_events_count(options->events))
		TRY(add_default_counts(options->events, targets_cpus(&options->targets),
				       &abilities));
	TRY(add_detailed_counts(options->events, options->detail));
	TRY(events_limit_to_cgroups(options->events, options->targets.cgroups.items,
				    options->targets.cgroups.count));
	if (targets_cpus(&options->targets))
		TRY(cpu_watch_start(&counting->cpu_watch, true, options->targets.cpu_list));
	heritage_save(&counting->heritage);
	counting->command.heritage = &counting->heritage;
	raise_limits();
	return signals_take_over(&counting->signals);
}

void counting_close(struct counting *counting)
{
	cpu_watch_free(&counting->cpu_watch);
	close_descriptor(&counting->signals.fd);
}

static struct sonde_error *open_counter(struct run *run, const struct counting_options *options)
{
	struct sonde_counter_options wishes = {
		.size = sizeof wishes,
		.flags = SONDE_COUNT_SKIP_UNSUPPORTED |
			 (options->no_inherit ? 0 : SONDE_COUNT_CHILDREN) |
			 (targets_command(&options->targets) ? SONDE_COUNT_FROM_EXEC : 0),
		.cpus = options->targets.cpu_list,
	};
	AUTO_VEC target_list targets = { 0 };

	TRY(sonde_counter_new(options->events, &wishes, &run->counter));
	TRY(targets_list(&options->targets, run->counting->command.pid, &targets));
	vec_each(target, &targets)
		TRY(sonde_counter_attach(run->counter, target));
	return NULL;
}

/* A process's first thread is a zombie from its own exit on, though the others may run. */
static bool is_alive(pid_t id, bool is_process)
{
	struct thread_stat stat;
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", id, id);
	return thread_stat_read(AT_FDCWD, path, &stat) &&
	       (!thread_stat_is_dead(&stat) || (is_process && stat.has_siblings));
}

static bool any_is_alive(const task_list *tasks, bool are_processes)
{
	vec_each(id, tasks)
		if (is_alive(*id, are_processes))
			return true;
	return false;
}

static bool has_ended(struct counting *counting)
{
	const struct counting_options *options = counting->options;

	counting->was_told_to_end |= signals_handle(&counting->signals, &counting->command);
	if (options->targets.command)
		return command_reap(&counting->command);
	return counting->was_told_to_end || (targets_tasks(&options->targets) &&
					     !any_is_alive(&options->targets.processes, true) &&
					     !any_is_alive(&options->targets.threads, false));
}

static uint64_t elapsed(const struct run *run)
{
	return clock_now(CLOCK_MONOTONIC) - run->start;
}

/* Until `due`, which is measured from the start of the run. False if the run ends first. */
static bool wait_until(const struct run *run, uint64_t due)
{
	struct counting *counting = run->counting;
	bool checks_tasks =
		targets_tasks(&counting->options->targets) && !counting->options->targets.command;
	struct pollfd signals = { counting->signals.fd, POLLIN };

	while (!has_ended(counting)) {
		uint64_t now = elapsed(run);

		if (now >= due)
			return true;

		struct timespec limit =
			timespec_of(MIN(due - now, checks_tasks ? TASK_CHECK_NS : UINT64_MAX));

		ppoll(&signals, 1, &limit, NULL);
	}
	return false;
}

static struct sonde_error *end_lap(struct run *run)
{
	uint64_t end = elapsed(run);

	run->lap.counter = run->counter;
	run->lap.length = end - run->lap.end;
	run->lap.end = end;
	TRY(sonde_counter_lap(run->counter));
	return run->handle(run->context, &run->lap);
}

/* Intervals keep to the grid that the start lays down, and skip the points that they miss. */
static struct sonde_error *follow(struct run *run)
{
	uint64_t step = run->counting->options->interval;

	while (wait_until(run, step ? (run->lap.end / step + 1) * step : UINT64_MAX))
		TRY(end_lap(run));
	return NULL;
}

static uint64_t time_between(struct timeval from, struct timeval to)
{
	return (uint64_t)((to.tv_sec - from.tv_sec) * 1000000 + to.tv_usec - from.tv_usec) * 1000;
}

static struct sonde_error *count(struct run *run, const struct counting_options *options)
{
	struct rusage before, after;

	getrusage(RUSAGE_CHILDREN, &before);
	run->start = clock_now(CLOCK_MONOTONIC);
	if (!targets_command(&options->targets))
		sonde_counter_enable(run->counter);
	if (options->targets.command)
		TRY(command_release(&run->counting->command));

	struct sonde_error *error = follow(run);

	if (error && options->targets.command)
		wait_until(run, UINT64_MAX);
	TRY(error);
	getrusage(RUSAGE_CHILDREN, &after);
	run->lap.user_time = time_between(before.ru_utime, after.ru_utime);
	run->lap.system_time = time_between(before.ru_stime, after.ru_stime);
	return end_lap(run);
}

/* Ctrl-C can kill a command while it is held. That is no fault, and must not cost earlier runs. */
static struct sonde_error *give_up(struct counting *counting, struct sonde_error *error)
{
	command_abandon(&counting->command);
	counting->was_told_to_end = signals_handle(&counting->signals, &counting->command);
	if (!WIFSIGNALED(counting->command.status))
		counting->command.status = 0;
	if (!counting->was_told_to_end)
		return error;
	sonde_error_free(error);
	return NULL;
}

struct sonde_error *counting_run(struct counting *counting, lap_handler *handle, void *context)
{
	const struct counting_options *options = counting->options;
	struct run run = { counting, handle, context };

	if (options->targets.command)
		TRY(command_fork(&counting->command, options->targets.command, false));

	struct sonde_error *error = open_counter(&run, options);

	error = error ? give_up(counting, error) : count(&run, options);
	sonde_counter_close(run.counter);
	return error;
}
