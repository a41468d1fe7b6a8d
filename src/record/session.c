/* The recorder's main loop: from the command's start until the file is finished. */
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "kernel/pmu_rules.h"
#include "kernel/sampler.h"
#include "record/pace.h"
#include "record/recorder.h"

#define CPU_CHECK_INTERVAL (10 * NS_PER_S)

enum {
	BATCH_SIZE = KiB(128),	/* enough to be worth waking the worker for */
	MOST_WAITING = MiB(40), /* of forks and mappings, between two snapshots */
};

static uint64_t current_latency(const struct recorder *recorder, uint64_t now)
{
	struct pace pace = pace_of(recorder->options);

	return now - recorder->exec_seen_at < pace.span_after_exec ? pace.latency_after_exec
								   : pace.latency;
}

/* The worker has had since the last drain to unwind the stacks in the rings. */
static struct sonde_error *free_rings(struct recorder *recorder)
{
	TRY(backlog_call_in_loans(&recorder->backlog));
	source_release_space(&recorder->source);
	return NULL;
}

static void copy_round(struct recorder *recorder)
{
	source_drain(&recorder->source, &recorder->backlog);
	backlog_end_round(&recorder->backlog);
}

/* The worker keeps its last batch, and acts only when one comes. This gives it an empty one. */
static struct sonde_error *nudge_worker(struct recorder *recorder)
{
	backlog_end_round(&recorder->backlog);
	return backlog_submit(&recorder->backlog);
}

/* All that the rings hold, overwriting or not. Two ends of rounds release it all. */
static struct sonde_error *take_snapshot(struct recorder *recorder)
{
	TRY(free_rings(recorder));
	source_snapshot(&recorder->source, &recorder->backlog);
	backlog_end_round(&recorder->backlog);
	backlog_end_round(&recorder->backlog);
	recorder->bytes_since_snapshot = 0;
	TRY(backlog_submit(&recorder->backlog));
	TRY(free_rings(recorder));
	return nudge_worker(recorder);
}

static struct sonde_error *copy_and_submit(struct recorder *recorder, uint64_t now)
{
	const struct record_options *options = recorder->options;
	struct backlog *backlog = &recorder->backlog;

	/* No round ends, as forks and mappings must wait for the older samples of a snapshot. */
	if (options->overwrite) {
		source_drain(&recorder->source, backlog);
		recorder->bytes_since_snapshot += backlog->filling.size;
		return recorder->bytes_since_snapshot > MOST_WAITING ? take_snapshot(recorder)
								     : backlog_submit(backlog);
	}
	copy_round(recorder);
	if (!chooses_wakeups(options) && !backlog->loans.count &&
	    backlog->filling.size < BATCH_SIZE &&
	    now - recorder->submitted_at < current_latency(recorder, now))
		return NULL;
	recorder->submitted_at = now;
	/*
	 * A second round lets the pipeline release all that the first one found. It must read every
	 * ring again, those of waits too, as any may have got an older record meanwhile.
	 */
	copy_round(recorder);
	return backlog_submit(backlog);
}

static struct sonde_error *drain(struct recorder *recorder, uint64_t now)
{
	uint64_t execs = recorder->backlog.execs;

	recorder->drained_at = now;
	TRY(free_rings(recorder));
	if (backlog_is_full(&recorder->backlog) && !recorder->options->overwrite)
		return nudge_worker(recorder);
	TRY(copy_and_submit(recorder, now));
	if (recorder->backlog.execs != execs)
		recorder->exec_seen_at = now;
	return source_holds_much(&recorder->source) ? free_rings(recorder) : NULL;
}

/* Switches sampling on or off where that is due, and returns the time until it next is. */
static uint64_t follow_schedule(struct recorder *recorder, uint64_t elapsed)
{
	const struct record_options *options = recorder->options;

	for (; recorder->toggles_done < options->toggles.count; recorder->toggles_done++) {
		uint64_t at = options->toggles.items[recorder->toggles_done];

		if (at > elapsed)
			return at - elapsed;
		source_switch(&recorder->source, recorder->toggles_done % 2 == 0);
	}
	return UINT64_MAX;
}

/* Ends the recording for a reason of our own, which the command does not know of. */
static void end_early(struct recorder *recorder)
{
	recorder->has_ended = true;
	recorder->ended_command = !command_reap(&recorder->command);
}

/* A sink hands its trace over only when it stops, and must not overwrite what is being copied. */
static struct sonde_error *copy_trace(struct recorder *recorder)
{
	bool was_enabled = load_relaxed(recorder->source.sampler->is_enabled);
	struct backlog *backlog = &recorder->backlog;

	TRY(free_rings(recorder));
	source_switch(&recorder->source, false);
	copy_round(recorder);
	aux_copy_snapshot(&backlog->trace, &backlog->filling);
	source_switch(&recorder->source, was_enabled);
	return nudge_worker(recorder);
}

static struct sonde_error *snapshot_on_request(struct recorder *recorder)
{
	if (recorder->options->snapshots)
		TRY(copy_trace(recorder));
	return take_snapshot(recorder);
}

static struct sonde_error *write_snapshot(struct recorder *recorder)
{
	TRY(snapshot_on_request(recorder));
	backlog_wait_until_done(&recorder->backlog);
	return NULL;
}

static struct sonde_error *switch_files(struct recorder *recorder)
{
	TRY(snapshot_on_request(recorder));
	rotation_put_end_of_file(&recorder->backlog.filling);
	return nudge_worker(recorder);
}

static struct sonde_error *on_control(struct recorder *recorder)
{
	for (enum control_command command; (command = control_next(&recorder->control));) {
		if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
			source_switch(&recorder->source, command == CONTROL_ENABLE);
		else if (command == CONTROL_SNAPSHOT)
			TRY(write_snapshot(recorder));
		else if (command == CONTROL_STOP)
			end_early(recorder);
		else if (command == CONTROL_UNKNOWN)
			recorder->options->notify(
				"--control: '%s' is none of enable, disable, snapshot, "
				"stop and ping",
				recorder->control.line);
		control_acknowledge(&recorder->control);
	}
	return NULL;
}

static struct sonde_error *on_signals(struct recorder *recorder)
{
	struct signals *signals = &recorder->signals;

	recorder->has_ended |=
		signals_handle(signals, &recorder->command) ||
		(recorder->options->targets.command && command_reap(&recorder->command));
	if (!signals->snapshot_wanted)
		return NULL;
	signals->snapshot_wanted = false;
	return recorder->options->switch_on_signal ? switch_files(recorder)
						   : snapshot_on_request(recorder);
}

static struct sonde_error *on_rings(struct recorder *recorder)
{
	unsigned reasons;

	TRY(sonde_sampler_wait(recorder->source.sampler, 0, &reasons));
	if (reasons & SONDE_WAKE_ENDED && targets_tasks(&recorder->options->targets))
		end_early(recorder);
	if (!(reasons & ~(unsigned)SONDE_WAKE_ENDED))
		return NULL;
	recorder->wakeups++;
	return drain(recorder, clock_now(CLOCK_MONOTONIC));
}

static struct sonde_error *on_deep_stacks(struct recorder *recorder)
{
	deep_stacks_acknowledge(&recorder->backlog.deep);
	return drain(recorder, clock_now(CLOCK_MONOTONIC));
}

static struct sonde_error *wait_and_act(struct recorder *recorder, uint64_t timeout)
{
	enum {
		RINGS,
		DEEP_RING,
		SIGNALS,
		CONTROL
	};
	struct timespec limit = timespec_of(timeout);
	struct pollfd sources[] = {
		[RINGS] = { source_fd(&recorder->source), POLLIN },
		[DEEP_RING] = { deep_stacks_fd(&recorder->backlog.deep), POLLIN },
		[SIGNALS] = { recorder->signals.fd, POLLIN },
		[CONTROL] = { recorder->control.fd, POLLIN },
	};

	ppoll(sources, ARRAY_SIZE(sources), &limit, NULL);
	if (sources[RINGS].revents)
		TRY(on_rings(recorder));
	if (sources[DEEP_RING].revents)
		TRY(on_deep_stacks(recorder));
	if (sources[SIGNALS].revents)
		TRY(on_signals(recorder));
	return sources[CONTROL].revents ? on_control(recorder) : NULL;
}

static void check_cpus(struct recorder *recorder, uint64_t elapsed)
{
	if (elapsed - recorder->cpus_seen_at < CPU_CHECK_INTERVAL)
		return;
	recorder->cpus_seen_at = elapsed;
	cpu_watch_tell(&recorder->cpu_watch, recorder->options->notify);
}

/* The deadline is ours and not the sampler's, as the worker needs its tick with empty rings too. */
static struct sonde_error *sample_until_end(struct recorder *recorder)
{
	uint64_t duration = recorder->options->duration ?: UINT64_MAX;

	while (!recorder->has_ended && !worker_has_failed(&recorder->worker)) {
		uint64_t now = clock_now(CLOCK_MONOTONIC);
		uint64_t elapsed = now - recorder->started_at;
		uint64_t latency =
			MIN(current_latency(recorder, now), waits_latency(recorder->source.waits));

		if (elapsed >= duration) {
			end_early(recorder);
			break;
		}
		check_cpus(recorder, elapsed);
		if (rotation_is_due(&recorder->rotation, elapsed))
			TRY(switch_files(recorder));
		if (now - recorder->drained_at >= latency)
			TRY(drain(recorder, now));

		uint64_t until_drain = MIN(recorder->drained_at + latency - now,
					   rotation_time_left(&recorder->rotation, elapsed));
		uint64_t until_toggle = follow_schedule(recorder, elapsed);

		TRY(wait_and_act(recorder,
				 MIN(until_drain, MIN(until_toggle, duration - elapsed))));
	}
	return NULL;
}

static void mention_survivors(struct recorder *recorder)
{
	if (targets_command(&recorder->options->targets) && !recorder->command.pid &&
	    source_has_survivors(&recorder->source))
		recorder->options->notify(
			"%s has ended, and so has the recording, but processes that it "
			"started run on",
			recorder->command.name);
}

/* The output may be a pipe that nobody reads. Then a further signal gives up on it. */
static struct sonde_error *finish_worker(struct recorder *recorder)
{
	while (!worker_wait(&recorder->worker, 100 * NS_PER_MS) &&
	       !signals_handle(&recorder->signals, &recorder->command))
		continue;
	if (worker_wait(&recorder->worker, NS_PER_S))
		return worker_finish(&recorder->worker);
	destination_break(&recorder->destination);
	worker_interrupt(&recorder->worker);
	sonde_error_free(worker_finish(&recorder->worker));
	return error_new(EINTR, "the recording is unfinished, as its output is blocked");
}

/* Whether samples that are missing from the first event's count mean a gap in the coverage. */
static bool count_is_sampled(const struct recorder *recorder)
{
	if (recorder->source.tracer)
		return true;

	const struct event *first = sonde_sampler_events(recorder->source.sampler)->list.items;

	if (recorder->options->off_cpu && is_clock(&first->attr))
		return false; /* the switches tell what its samples miss */
	/* IBS counts what its filters drop too. */
	return !recorder->options->overwrite && !first->only_counts && first->unit != UNIT_IBS &&
	       !event_fills_aux(first);
}

static const char *cure_for_no_trace(const struct recorder *recorder)
{
	if (!events_use(recorder->options->events, UNIT_ETM))
		return "loosen its filters, or lower its period with -c";
	if (recorder->options->snapshots && !recorder->backlog.trace.snapshots)
		return "no snapshot was taken; send SIGUSR2, or give -Se for one at the end";
	return "loosen its filters, try another sink, or see in dmesg whether tracing is allowed";
}

static void begin_series(struct recorder *recorder, bool keeps_count)
{
	recorder->rotation =
		(struct rotation){ recorder->options, &recorder->destination, &recorder->store,
				   recorder->source.sampler, keeps_count };
	recorder->worker.rotation = &recorder->rotation;
	rotation_begin(&recorder->rotation);
}

struct sonde_error *recorder_run(struct recorder *recorder)
{
	struct quality *quality = &recorder->pipeline->quality;
	struct sonde_sampler_totals totals = { sizeof totals };
	bool keeps_count = count_is_sampled(recorder);

	if (switches_output(recorder->options)) {
		keeps_count &= !recorder->source.tracer; /* which has none for each file */
		begin_series(recorder, keeps_count);
	}

	struct sonde_error *error = destination_publish(&recorder->destination);

	error = error ?: sample_until_end(recorder);
	source_stop(&recorder->source);
	if (recorder->ended_command && recorder->command.pid)
		kill(recorder->command.pid, SIGTERM);
	if (recorder->options->snapshot_at_end)
		error = error ?: copy_trace(recorder);
	error = error ?: take_snapshot(recorder);
	mention_survivors(recorder);
	cpu_watch_tell(&recorder->cpu_watch, recorder->options->notify);
	error = error_first(error, finish_worker(recorder)); /* first, as it reads from the rings */
	source_close(&recorder->source, &totals);
	TRY(error);
	if (recorder->options->aux_size && !recorder->worker.has_seen_trace)
		recorder->options->notify("the trace is empty: %s", cure_for_no_trace(recorder));
	quality->counted = keeps_count ? totals.count : 0;
	quality->dropped_tracking = totals.lost_tracking;
	TRY(store_finish(&recorder->store, totals.lost + totals.lost_tracking));
	return switches_output(recorder->options) ? rotation_end(&recorder->rotation) : NULL;
}

void recorder_wait_for_command(struct recorder *recorder)
{
	while (!command_reap(&recorder->command)) {
		poll(&(struct pollfd){ recorder->signals.fd, POLLIN }, 1, -1);
		signals_handle(&recorder->signals, &recorder->command);
	}
}
