#include "record/recorder.h"

#include <poll.h>
#include <signal.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "record/existing.h"
#include "record/host.h"
#include "record/limits.h"
#include "record/plan.h"
#include "record/rings.h"

/* Records wait no longer than this, so that the files of short-lived programs are still there. */
#define TICK (25 * NS_PER_MS)

enum {
	BATCH_SIZE = KiB(128), /* enough to be worth waking the worker for */
};

static const struct arch *host_arch(void)
{
	struct utsname names;

	return uname(&names) ? NULL : arch_by_name(names.machine);
}

static struct sonde_error *open_rings(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct pipeline *pipeline = recorder->pipeline;
	struct sampler_options settings = {
		/* As in perf, -t means those threads and no others. */
		.inherit =
			!options->no_inherit && !targets_cpus(options) && !options->threads.count,
		.track_on_exec = targets_command(options),
		.sample_on_exec = targets_command(options) && !options->toggles.count,
		.track_data_mappings = options->data_addresses,
	};

	pipeline->arch = host_arch();
	TRY(probe_abilities(options->events, targets_cpus(options), &settings.abilities));
	TRY(plan_events(options, &settings.abilities, pipeline->arch,
			&pipeline->quality.kernel_denied));
	TRY(plan_cpus(options, &settings.cpus, &settings.sampled_cpus));
	TRY(rings_open(options, settings, &recorder->sampler));
	if (options->has_clock)
		pipeline->machine.wall_offset =
			clock_now(CLOCK_REALTIME) - clock_now(options->clock);
	quality_set_stacks(&pipeline->quality, &options->events->list.items->attr);
	return NULL;
}

static bool contains(const task_list *tasks, pid_t task)
{
	vec_each(member, tasks)
		if (*member == task)
			return true;
	return false;
}

/* Attaches once to each thread, however often it is named, and lists their processes. */
static struct sonde_error *attach_to_tasks(struct recorder *recorder, task_list *processes)
{
	const struct record_options *options = recorder->options;
	AUTO_VEC task_list threads = { 0 };

	vec_each(named, &options->processes) {
		pid_t pid = process_of_thread(*named);

		if (pid < 0)
			return error_new(ESRCH, "there is no process %d", *named);
		if (!contains(processes, pid)) {
			TRY(sampler_attach_process(recorder->sampler, pid));
			TRY_ALLOC(vec_push(processes, pid));
		}
	}
	vec_each(tid, &options->threads)
		if (!contains(&threads, *tid) && !contains(processes, process_of_thread(*tid)))
			TRY_ALLOC(vec_push(&threads, *tid));
	vec_each(tid, &threads) {
		pid_t pid = process_of_thread(*tid);

		TRY(sampler_attach_thread(recorder->sampler, *tid));
		TRY_ALLOC(contains(processes, pid) || vec_push(processes, pid));
	}
	return NULL;
}

/* What exists is described after the tracker has started, so no change can fall in between. */
static struct sonde_error *attach(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct existing existing = { &recorder->backlog.filling,
				     &options->events->list.items->attr };
	AUTO_VEC task_list processes = { 0 };

	if (targets_tasks(options)) {
		TRY(attach_to_tasks(recorder, &processes));
	} else if (targets_cpus(options)) {
		TRY(sampler_attach_cpus(recorder->sampler));
		TRY(list_processes(&processes));
	} else {
		TRY(sampler_attach_thread(recorder->sampler, recorder->command.pid));
		existing_put_name(&existing, recorder->command.pid, basename(options->command[0]));
	}
	vec_each(pid, &processes)
		TRY(existing_put_process(&existing, *pid));
	return sampler_describe(recorder->sampler, &recorder->catalog);
}

static struct sonde_error *open_store(struct recorder *recorder)
{
	struct writer_options settings = { recorder->destination.fd, recorder->destination.is_pipe,
					   recorder->options->compression_level };

	TRY(host_describe(recorder->options, &recorder->store.features));
	return store_open(&recorder->store, recorder->pipeline, &settings);
}

struct sonde_error *recorder_start(struct recorder *recorder, const struct record_options *options)
{
	*recorder = (struct recorder){ options, .signals.fd = -1 };
	if (options->command)
		TRY(command_fork(&recorder->command, options->command,
				 is_standard_output(options->output)));
	raise_limits();
	/* Before signals are blocked, as opening a FIFO waits for its reader. */
	TRY(destination_open(&recorder->destination, options->output));
	TRY(signals_take_over(&recorder->signals));
	TRY(pipeline_new(&recorder->catalog, true, &recorder->pipeline));
	backlog_init(&recorder->backlog, recorder->pipeline, &recorder->store.roots);
	TRY(open_rings(recorder));
	/* A target that is already busy would pile up samples during this. */
	if (!targets_command(options) && !recorder->pipeline->quality.kernel_denied)
		TRY(kallsyms_load(&recorder->pipeline->namer.kallsyms));
	TRY(attach(recorder));
	TRY(open_store(recorder));
	TRY(worker_start(&recorder->worker, &recorder->backlog, &recorder->store));
	ask_for_prompt_wakeups();

	if (!targets_command(options) && !options->toggles.count)
		sampler_enable(recorder->sampler, true);
	recorder->started_at = recorder->submitted_at = clock_now(CLOCK_MONOTONIC);
	return options->command ? command_release(&recorder->command) : NULL;
}

/* A second pass lets the pipeline release all that the first one found. */
static struct sonde_error *submit(struct recorder *recorder, bool is_last)
{
	TRY(backlog_fill(&recorder->backlog, recorder->sampler, is_last));
	return backlog_submit(&recorder->backlog);
}

static struct sonde_error *drain(struct recorder *recorder, uint64_t now)
{
	TRY(backlog_fill(&recorder->backlog, recorder->sampler, false));
	if (recorder->backlog.filling.size < BATCH_SIZE && now - recorder->submitted_at < TICK)
		return NULL;
	recorder->submitted_at = now;
	return submit(recorder, false);
}

/* Switches sampling on or off where that is due, and returns the time until it next is. */
static uint64_t follow_schedule(struct recorder *recorder, uint64_t elapsed)
{
	const struct record_options *options = recorder->options;

	for (; recorder->toggles_done < options->toggles.count; recorder->toggles_done++) {
		uint64_t at = options->toggles.items[recorder->toggles_done];

		if (at > elapsed)
			return at - elapsed;
		sampler_enable(recorder->sampler, recorder->toggles_done % 2 == 0);
	}
	return UINT64_MAX;
}

/* True if that includes a signal. */
static bool wait_for_news(const struct recorder *recorder, uint64_t timeout)
{
	struct pollfd sources[] = { { sampler_fd(recorder->sampler), POLLIN },
				    { recorder->signals.fd, POLLIN } };

	ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){ .tv_nsec = (long)timeout }, NULL);
	return sources[1].revents;
}

static struct sonde_error *sample_until_end(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	uint64_t duration = options->duration ?: UINT64_MAX;

	for (bool has_signal = true;;) {
		uint64_t now = clock_now(CLOCK_MONOTONIC);
		uint64_t elapsed = now - recorder->started_at;

		TRY(drain(recorder, now));
		if (has_signal && (signals_handle(&recorder->signals, &recorder->command) ||
				   (options->command && command_reap(&recorder->command))))
			return NULL;
		if (worker_has_failed(&recorder->worker))
			return NULL;
		if (elapsed >= duration ||
		    (targets_tasks(options) && sampler_targets_gone(recorder->sampler))) {
			recorder->ended_command = recorder->command.pid;
			return NULL;
		}

		uint64_t until_toggle = follow_schedule(recorder, elapsed);

		has_signal =
			wait_for_news(recorder, MIN(TICK, MIN(until_toggle, duration - elapsed)));
	}
}

struct sonde_error *recorder_run(struct recorder *recorder)
{
	struct quality *quality = &recorder->pipeline->quality;
	struct sonde_error *error = destination_publish(&recorder->destination);

	error = error ?: sample_until_end(recorder);
	sampler_enable(recorder->sampler, false);
	if (recorder->ended_command)
		kill(recorder->command.pid, SIGTERM);
	error = error ?: submit(recorder, true);

	struct sampler_totals totals = sampler_totals(recorder->sampler);

	sampler_free(TAKE(recorder->sampler));
	TRY(error_first(error, worker_finish(&recorder->worker)));
	quality->counted = totals.first_event_count;
	quality->dropped_tracking = totals.lost_tracking;
	return store_finish(&recorder->store, totals.lost_samples + totals.lost_tracking);
}

void recorder_wait_for_command(struct recorder *recorder)
{
	while (!command_reap(&recorder->command)) {
		poll(&(struct pollfd){ recorder->signals.fd, POLLIN }, 1, -1);
		signals_handle(&recorder->signals, &recorder->command);
	}
}

void recorder_close(struct recorder *recorder)
{
	command_abandon(&recorder->command);
	sonde_error_free(worker_finish(&recorder->worker));
	store_close(&recorder->store);
	pipeline_free(recorder->pipeline);
	backlog_free(&recorder->backlog);
	catalog_free(&recorder->catalog);
	sampler_free(recorder->sampler);
	destination_close(&recorder->destination);
	close_descriptor(&recorder->signals.fd);
}
