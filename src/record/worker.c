#include "record/worker.h"

#include "base/clock.h"

#define FLUSH_INTERVAL (400 * NS_PER_MS) /* what a kill can lose */
#define TIDY_INTERVAL (2 * NS_PER_S)

static struct sonde_error *add_batch(struct pipeline *pipeline, const struct buffer *batch)
{
	for (size_t at = 0; at < batch->size;) {
		const struct perf_event_header *record = (const void *)(batch->data + at);

		TRY(pipeline_add(pipeline, record));
		at += record->size;
	}
	return NULL;
}

/* Each batch ends at least one round, and so releases all of the batch before it. */
static void give_back_all_but_last(struct worker *worker)
{
	vec_each(batch, &worker->taken) {
		backlog_give_back(worker->backlog, &worker->held);
		worker->held = *batch;
	}
	worker->taken.count = 0;
}

static bool is_due(uint64_t *last, uint64_t interval)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	bool due = now - *last >= interval;

	if (due)
		*last = now;
	return due;
}

static struct sonde_error *work(struct worker *worker)
{
	struct pipeline *pipeline = worker->store->pipeline;

	while (backlog_take(worker->backlog, &worker->taken)) {
		vec_each(batch, &worker->taken)
			TRY(add_batch(pipeline, batch));
		TRY(pipeline_run(pipeline));
		give_back_all_but_last(worker);
		if (worker->is_prompt || is_due(&worker->flushed_at, FLUSH_INTERVAL))
			TRY(store_flush(worker->store));
		if (is_due(&worker->tidied_at, TIDY_INTERVAL))
			machine_tidy(&pipeline->machine);
	}
	return pipeline_finish(pipeline);
}

static void *run(void *argument)
{
	struct worker *worker = argument;

	worker->error = work(worker);
	__atomic_store_n(&worker->has_failed, worker->error != NULL, __ATOMIC_RELAXED);
	give_back_all_but_last(worker);
	buffer_free(&worker->held);
	vec_free(&worker->taken);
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

struct sonde_error *worker_finish(struct worker *worker)
{
	if (!worker->is_running)
		return NULL;
	backlog_close(worker->backlog);
	pthread_join(worker->thread, NULL);
	worker->is_running = false;
	return TAKE(worker->error);
}
