#include "record/worker.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "perfdata/auxtrace.h"
#include "record/limits.h"

#define FLUSH_INTERVAL (400 * NS_PER_MS) /* what a kill can lose */

static void *read_kallsyms(void *kallsyms)
{
	return kallsyms_load(kallsyms);
}

/* It takes some 50 ms, in which programs can come and go. So we go on opening their files. */
static void start_reading_kallsyms(struct worker *worker)
{
	struct kallsyms *kallsyms = &worker->store->pipeline->namer.kallsyms;

	if (!worker->reads_kallsyms && !kallsyms->tried && !worker->is_prompt)
		worker->reads_kallsyms = pthread_create(&worker->kallsyms_reader, NULL,
							read_kallsyms, kallsyms) == 0;
}

/* The pipeline must name nothing while reads_kallsyms stays set. */
static struct sonde_error *collect_kallsyms(struct worker *worker, int (*join)(pthread_t, void **))
{
	void *error = NULL;

	if (worker->reads_kallsyms)
		worker->reads_kallsyms = join(worker->kallsyms_reader, &error) != 0;
	return error;
}

/* Moves the batch to those that are held. */
static struct sonde_error *add_batch(struct worker *worker, struct buffer *batch, bool *ends_round)
{
	struct buffer records = *batch;

	TRY_ALLOC(vec_push(&worker->held, records));
	*batch = (struct buffer){ 0 };
	for (size_t at = 0; at < records.size;) {
		const struct perf_event_header *record = (const void *)(records.data + at);

		TRY(pipeline_add(worker->store->pipeline, record));
		if (record->type == PERF_RECORD_MMAP2)
			TRY(jit_look_ahead(&worker->store->pipeline->jit, record));
		if (record->type == PERF_RECORD_SAMPLE && record_in_kernel(record))
			start_reading_kallsyms(worker);
		if (record->type == RECORD_AUXTRACE) { /* it keeps its own time, so need not wait */
			TRY(writer_put_trace(worker->store->writer, record));
			worker->has_seen_trace = true;
			at += auxtrace_of(record).size;
		}
		worker->is_told_to_switch |= record->type == RECORD_END_OF_FILE;
		*ends_round = record->type == RECORD_FINISHED_ROUND;
		at += record->size;
	}
	return NULL;
}

/* A batch that ends in a round has ended two, and so releases all batches before it. */
static void give_back_all_but_last(struct worker *worker)
{
	size_t count = worker->held.count - 1;

	for (size_t i = 0; i < count; i++)
		backlog_give_back(worker->backlog, &worker->held.items[i]);
	vec_remove(&worker->held, 0, count);
}

static bool is_due(uint64_t *last, uint64_t interval)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	bool due = now - *last >= interval;

	if (due)
		*last = now;
	return due;
}

/* The bytes that such a record tells of are in the current file already. */
static bool has_waiting_trace(const struct pipeline *pipeline)
{
	vec_each(waiting, &pipeline->order.waiting)
		if (waiting->record->type == PERF_RECORD_AUX)
			return true;
	return false;
}

/* After each batch, so that a file ends where it should even if the worker is far behind. */
static struct sonde_error *switch_if_due(struct worker *worker)
{
	struct pipeline *pipeline = worker->store->pipeline;
	bool is_told = worker->is_told_to_switch;

	if (!is_told && !worker->rotation->options->switch_size)
		return NULL;
	TRY(collect_kallsyms(worker, pthread_join));
	TRY(pipeline_run(pipeline));
	if (!is_told && (!rotation_is_full(worker->rotation) || has_waiting_trace(pipeline)))
		return NULL;
	worker->is_told_to_switch = false;
	return rotation_switch(worker->rotation);
}

static struct sonde_error *work_on_taken(struct worker *worker)
{
	struct pipeline *pipeline = worker->store->pipeline;
	bool any_ends_round = false, ends_round = false;

	vec_each(batch, &worker->taken) {
		TRY(add_batch(worker, batch, &ends_round));
		any_ends_round |= ends_round;
		if (worker->rotation && ends_round)
			TRY(switch_if_due(worker));
	}
	worker->taken.count = 0;
	TRY(collect_kallsyms(worker, pthread_tryjoin_np));
	if (!any_ends_round) /* they wait for a snapshot */
		return NULL;
	if (worker->reads_kallsyms)
		return pipeline_unwind_ahead(pipeline);
	TRY(pipeline_run(pipeline));
	if (worker->is_prompt || is_due(&worker->flushed_at, FLUSH_INTERVAL))
		TRY(store_flush(worker->store));
	if (!ends_round)
		return NULL;
	give_back_all_but_last(worker);
	return upkeep_run(&worker->upkeep, worker->store);
}

static void *run(void *argument)
{
	struct worker *worker = argument;

	/* Or among many busy threads, the backlog would overflow while large binaries load. */
	ask_for_priority(PRIO_MIN / 2);
	while (!worker->error && backlog_take(worker->backlog, &worker->taken)) {
		worker->error = work_on_taken(worker);
		__atomic_store_n(&worker->has_failed, worker->error != NULL, __ATOMIC_RELAXED);
		if (worker->error)
			backlog_close(worker->backlog);
	}
	worker->error = error_first(worker->error, collect_kallsyms(worker, pthread_join));
	worker->error = worker->error ?: pipeline_finish(worker->store->pipeline);
	return NULL;
}

struct sonde_error *worker_start(struct worker *worker, struct backlog *backlog,
				 struct store *store, bool is_prompt)
{
	*worker = (struct worker){ backlog, store, is_prompt };
	errno = pthread_create(&worker->thread, NULL, run, worker);
	worker->is_running = !errno;
	return errno ? error_errno("cannot start a thread") : NULL;
}

bool worker_has_failed(const struct worker *worker)
{
	return __atomic_load_n(&worker->has_failed, __ATOMIC_RELAXED);
}

bool worker_wait(struct worker *worker, uint64_t timeout)
{
	struct timespec deadline = timespec_of(clock_now(CLOCK_REALTIME) + timeout);

	if (worker->is_running) {
		backlog_close(worker->backlog);
		worker->is_running = pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0;
	}
	return !worker->is_running;
}

static void do_nothing(int number)
{
	(void)number;
}

void worker_interrupt(struct worker *worker)
{
	signal(SIGURG, do_nothing);
	pthread_kill(worker->thread, SIGURG);
}

struct sonde_error *worker_finish(struct worker *worker)
{
	while (!worker_wait(worker, NS_PER_S))
		continue;
	batches_free(&worker->taken);
	batches_free(&worker->held);
	return TAKE(worker->error);
}
