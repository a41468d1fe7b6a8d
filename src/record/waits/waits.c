#include "record/waits/waits.h"

#include "base/clock.h"
#include "record/waits/wait_events.h"
#include "record/waits/wait_ledger.h"
#include "record/waits/wait_sleepers.h"

enum {
	/* While the worker is behind, as at its start, what room there is goes to long waits. */
	BACKLOG_FOR_ANY_STACK = MiB(16),
	BACKLOG_FOR_LONG_WAITS = MiB(36),
};

struct waits {
	const struct record_options *options;
	struct backlog *backlog;
	struct wait_events events;
	struct deep_stacks deep; /* of events.stacks; each tick drains it */
	struct news_writer news;
	struct sleepers sleepers;
	struct ledger ledger; /* the worker's */

	pid_t own_pid;
	bool follows_forks, awaits_exec, is_on, has_explained;
	uint64_t ticked_at;
};

static struct sonde_error *list_sleepers(struct waits *waits, const target_list *targets)
{
	if (waits->events.cgroup)
		return sleepers_add_cgroup(&waits->sleepers, waits->events.cgroup);
	vec_each(target, targets)
		TRY(sleepers_add_target(&waits->sleepers, target));
	return NULL;
}

struct sonde_error *waits_open(const struct record_options *options,
			       const struct sonde_sampler_options *settings,
			       const target_list *targets, struct backlog *backlog,
			       struct waits **result)
{
	const struct arch *arch = backlog->pipeline->arch;
	struct waits *waits = *result = calloc(1, sizeof *waits);

	TRY_ALLOC(waits);
	waits->options = options;
	waits->backlog = backlog;
	waits->own_pid = getpid();
	waits->awaits_exec = settings->flags & SONDE_ENABLE_ON_EXEC;
	waits->sleepers.news = &waits->news;
	waits->sleepers.arch = arch;
	waits->sleepers.roots = backlog->roots;
	deep_stacks_prepare(&waits->deep, options);
	TRY(wait_events_open(&waits->events, options, arch, settings, targets));
	TRY(deep_stacks_attach(&waits->deep, waits->events.stacks));
	TRY(list_sleepers(waits, targets));
	waits->follows_forks = settings->flags & SONDE_INHERIT ||
			       (targets_cpus(&options->targets) && !waits->events.cgroup);
	if (!waits->events.stacks)
		options->notify("without the right to sample the kernel, preempted time and the "
				"shortest waits have no stacks; kernel.perf_event_paranoid=1 gives "
				"them");
	return NULL;
}

void waits_close(struct waits *waits)
{
	if (!waits)
		return;
	wait_events_close(&waits->events);
	deep_stacks_free(&waits->deep);
	sleepers_free(&waits->sleepers);
	ledger_free(&waits->ledger);
	free(waits);
}

static struct sonde_error *describe_event(struct catalog *catalog,
					  const struct perf_event_attr *attr, const char *name)
{
	uint64_t id = catalog_unused_id(catalog, 1);

	TRY(catalog_add(catalog, attr, name));
	return catalog_add_id(catalog, catalog->events.count - 1, id);
}

struct sonde_error *waits_describe(struct waits *waits, struct catalog *catalog)
{
	if (!waits)
		return NULL;

	const struct perf_event_attr *first = &catalog->events.items->attr;
	struct perf_event_attr attr = waits->events.attr;

	attr.sample_type |= (first->sample_type & TRAILER_FIELDS) | PERF_SAMPLE_PERIOD;
	attr.read_format = first->read_format & ~(uint64_t)PERF_FORMAT_GROUP;
	attr.sample_period = attr.sample_id_all = 1;
	TRY(describe_event(catalog, &attr, BLOCKED_EVENT));
	waits->news = (struct news_writer){ &waits->backlog->filling, attr,
					    *wall_event(catalog, WALL_BLOCKED)->ids.items };
	return describe_event(catalog, &attr, PREEMPTED_EVENT);
}

void waits_keep_ledger(struct waits *waits, struct pipeline *pipeline)
{
	if (waits)
		ledger_start(&waits->ledger, pipeline, waits->awaits_exec);
}

static uint64_t time_now(const struct waits *waits)
{
	return clock_now(waits->options->clock);
}

static void announce(const struct waits *waits, enum wait_news news, uint64_t time)
{
	news_put(&waits->news, news, (struct sonde_sample){ .time = time });
}

static struct sleeper *find_sleeper(struct waits *waits, pid_t pid, pid_t tid)
{
	return has_own_waits(pid, tid, waits->own_pid) ? sleepers_get(&waits->sleepers, pid, tid)
						       : NULL;
}

static void take_switch(struct waits *waits, const struct sonde_record *record)
{
	const struct sonde_sample *origin = &record->sample;
	struct sleeper *sleeper = find_sleeper(waits, origin->pid, origin->tid);
	uint16_t misc = record->header->misc;
	enum wait_news news = !(misc & PERF_RECORD_MISC_SWITCH_OUT)	   ? NEWS_RUNS
			      : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? NEWS_IS_PREEMPTED
									   : NEWS_BLOCKS;

	waits->events.window_switches += news != NEWS_RUNS;
	if (!sleeper)
		return;

	uint64_t *latest = news == NEWS_BLOCKS ? &sleeper->blocked_at : &sleeper->ran_at;

	*latest = MAX(*latest, origin->time);
	sleeper->cpu = origin->cpu;
	news_put(&waits->news, news, *origin);
}

static bool on_switch_record(void *context, const struct sonde_record *record)
{
	struct waits *waits = context;
	struct cursor body = record_body(record->header);
	struct task_record task;

	if (is_switch(record->header)) {
		take_switch(waits, record);
		return true;
	}
	take_copy(&body, &task, sizeof task);
	if (record->header->type == PERF_RECORD_FORK && waits->follows_forks)
		find_sleeper(waits, task.pid, task.tid);
	else if (record->header->type == PERF_RECORD_EXIT)
		sleepers_forget(&waits->sleepers, task.tid);
	return true;
}

static bool on_stack_record(void *context, const struct sonde_record *record)
{
	struct waits *waits = context;
	struct sonde_sample sample = record->sample;

	if (record->header->type != PERF_RECORD_SAMPLE)
		return true;

	const struct deep_entry *deep = backlog_trim_stack(waits->backlog, &waits->deep,
							   &waits->events.attr, record, &sample);
	uint16_t misc = record->header->misc | MISC_STACK_AT_SWITCH | (deep ? MISC_DEEP_COPY : 0);
	struct sleeper *sleeper = backlog_size(waits->backlog) < BACKLOG_FOR_ANY_STACK
					  ? find_sleeper(waits, sample.pid, sample.tid)
					  : NULL;

	if (!sleeper)
		return true;
	sleeper->read_at = MAX(sleeper->read_at, sample.time);
	sample.period = wait_events_stride(record->event);
	news_put_stack(&waits->news, misc, sample);
	if (deep)
		deep_stacks_put(&waits->deep, deep, waits->news.out);
	return true;
}

static void start(struct waits *waits)
{
	uint64_t now = time_now(waits);

	announce(waits, NEWS_START, now);
	if (!waits->awaits_exec)
		sleepers_take_census(&waits->sleepers, now);
}

static void drain(struct waits *waits)
{
	if (waits->events.stacks)
		sonde_sampler_drain(waits->events.stacks, on_stack_record, waits);
	deep_stacks_end_drain(&waits->deep);

	/* As late as can be: a ring that fills after this goes unnoticed. */
	uint64_t full_since = wait_events_full_since(&waits->events);

	sonde_sampler_drain(waits->events.switches, on_switch_record, waits);
	if (full_since && waits->is_on) {
		announce(waits, NEWS_GAP, full_since);
		start(waits);
	}
}

void waits_set_sampling(struct waits *waits, bool is_on)
{
	if (!waits || waits->is_on == is_on)
		return;
	wait_events_set_stacks(&waits->events, is_on);
	if (is_on) {
		if (!waits->awaits_exec)
			sonde_sampler_enable(waits->events.switches);
		start(waits);
	} else {
		drain(waits);
		announce(waits, NEWS_STOP, time_now(waits));
		sonde_sampler_disable(waits->events.switches);
	}
	waits->is_on = is_on;
	waits->awaits_exec = false;
}

static void explain_refusal(struct waits *waits)
{
	if (!waits->sleepers.was_refused || waits->has_explained)
		return;
	waits->has_explained = true;
	waits->options->notify("the memory of a blocked thread may not be read, so some waits have "
			       "no stacks; that needs the right to debug it (see "
			       "kernel.yama.ptrace_scope)");
}

void waits_copy(struct waits *waits)
{
	if (!waits)
		return;

	uint64_t now = time_now(waits);

	drain(waits);
	if (now - waits->ticked_at < WAIT_TICK / 2)
		return;
	waits->ticked_at = now;
	sleepers_sweep(&waits->sleepers, now);
	if (!waits->is_on)
		return;
	announce(waits, NEWS_TICK, now);
	if (backlog_size(waits->backlog) < BACKLOG_FOR_LONG_WAITS)
		sleepers_read_stacks(&waits->sleepers, time_now(waits),
				     backlog_size(waits->backlog) < BACKLOG_FOR_ANY_STACK);
	wait_events_choose_stride(&waits->events, now);
	explain_refusal(waits);
}

uint64_t waits_latency(const struct waits *waits)
{
	return waits ? WAIT_TICK : UINT64_MAX;
}
