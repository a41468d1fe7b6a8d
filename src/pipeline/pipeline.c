/*
 * Records go through in batches of three steps. One thread follows the processes and gives each
 * sample the address space of its time. As many threads as the batch is worth find the frames.
 * One thread names them and feeds the sink, so the output does not depend on the number of threads.
 */
#include "pipeline/pipeline.h"

#include <sched.h>

#include "abi/sample.h"

enum {
	BATCH_ITEMS = 2048,
	BATCH_WORDS = 1 << 20,
	STACKS_PER_THREAD = 128, /* enough work to pay for starting one */
	MAX_THREADS = 16,
};

struct pending {
	struct item item;
	struct space *space;
};

/* One thread's share of a batch. */
struct share {
	struct framer *framer;
	struct pending *first, *end;
	struct sonde_error *error;
	pthread_t thread;
	bool has_thread;
};

static size_t usable_cpus(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof set, &set) ? MAX_THREADS : (size_t)CPU_COUNT(&set);
}

static struct sonde_error *init(struct pipeline *pipeline, bool is_live)
{
	size_t threads = MIN(usable_cpus(), MAX_THREADS);

	TRY_ALLOC(pipeline->framers = calloc(threads, sizeof *pipeline->framers));
	pipeline->framer_count = threads;
	TRY(machine_init(&pipeline->machine, is_live));
	return namer_init(&pipeline->namer, &pipeline->machine);
}

struct sonde_error *pipeline_new(const struct catalog *catalog, bool is_live,
				 struct pipeline **pipeline)
{
	TRY_ALLOC(*pipeline = calloc(1, sizeof **pipeline));
	(*pipeline)->catalog = catalog;

	struct sonde_error *error = init(*pipeline, is_live);

	if (error)
		pipeline_free(TAKE(*pipeline));
	return error;
}

static void clear_batch(struct pipeline *pipeline)
{
	vec_each(pending, &pipeline->batch)
		space_release(pending->space);
	pipeline->batch.count = 0;
	pipeline->batch_words = 0;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	clear_batch(pipeline);
	vec_free(&pipeline->batch);
	for (size_t i = 0; i < pipeline->framer_count; i++)
		framer_free(&pipeline->framers[i]);
	free(pipeline->framers);
	table_free(&pipeline->last_counts);
	order_free(&pipeline->order);
	notes_free(&pipeline->notes);
	machine_free(&pipeline->machine);
	namer_free(&pipeline->namer);
	free(pipeline);
}

static struct sonde_error *on_user_record(struct pipeline *pipeline,
					  const struct perf_event_header *record)
{
	if (record->type == RECORD_FINISHED_ROUND)
		order_end_round(&pipeline->order);
	if (record->type == RECORD_NOTE)
		return notes_read(&pipeline->notes, record, &pipeline->namer, &pipeline->quality);
	return NULL;
}

/* Old recorders made up records about tasks with ids that mean nothing. */
static struct sonde_error *find_event(const struct pipeline *pipeline,
				      const struct perf_event_header *record,
				      const struct catalog_event **event)
{
	*event = catalog_by_record(pipeline->catalog, record);
	if (!*event && record->type != PERF_RECORD_SAMPLE)
		*event = catalog_by_id(pipeline->catalog, 0);
	return *event ? NULL : error_new(EBADMSG, "a record belongs to no event that it describes");
}

struct sonde_error *pipeline_add(struct pipeline *pipeline, const struct perf_event_header *record)
{
	const struct catalog_event *event;

	if (record->type >= RECORD_FIRST_USER_TYPE)
		return on_user_record(pipeline, record);
	TRY(find_event(pipeline, record, &event));

	/* Unless all records have times, the order of the file is the best that there is. */
	uint64_t time = event->attr.sample_id_all ? record_time(&event->attr, record) : 0;

	if (record->type == PERF_RECORD_MMAP2 && pipeline->machine.is_live)
		TRY(machine_open_ahead(&pipeline->machine, record, time));
	return order_add(&pipeline->order, record, time);
}

static bool is_sample(const struct item *item)
{
	return item->record->type == PERF_RECORD_SAMPLE;
}

static struct sonde_error *follow(struct pipeline *pipeline, const struct perf_event_header *record)
{
	const struct catalog_event *event;

	TRY(find_event(pipeline, record, &event));
	TRY_ALLOC(vec_push(&pipeline->batch, (struct pending){ { record, event } }));

	struct pending *pending = &pipeline->batch.items[pipeline->batch.count - 1];
	struct item *item = &pending->item;
	struct thread *thread;

	TRY(sonde_sample_decode(&item->event->attr, record, &item->sample));
	if (!is_sample(item) && !is_switch(record))
		return machine_update(&pipeline->machine, record, item->sample.time, &item->mapped);
	TRY(machine_thread(&pipeline->machine, item->sample.pid, item->sample.tid, &thread));
	memcpy(item->comm, thread->comm, sizeof item->comm);
	if (pipeline->machine.is_live && record->misc & MISC_STACK_ON_LOAN) {
		item->loan = (struct stack_loan *)item->sample.stack.data;
		item->sample.stack = (struct sonde_bytes){ .size = item->loan->size };
	}
	pending->space = space_share(thread->process->space);
	pipeline->batch_words += item->sample.stack.size / 8 + item->sample.chain_length;
	return NULL;
}

static void *frame_share(void *argument)
{
	struct share *share = argument;
	frame_list *frames = &share->framer->frames;
	size_t used = 0;

	frames->count = 0;
	for (struct pending *pending = share->first; pending < share->end && !share->error;
	     pending++)
		if (is_sample(&pending->item))
			share->error = framer_add(share->framer, pending->space, &pending->item);
	/* Only now, as the list moves while it grows. */
	for (struct pending *pending = share->first; pending < share->end; pending++) {
		pending->item.frames = pending->item.depth ? frames->items + used : NULL;
		used += pending->item.depth;
	}
	return NULL;
}

static struct sonde_error *frame_batch(struct pipeline *pipeline)
{
	struct share shares[MAX_THREADS];
	struct sonde_error *error = NULL;
	size_t stacks = 0, count = pipeline->batch.count;

	vec_each(pending, &pipeline->batch)
		stacks += pending->item.sample.stack.size != 0;

	size_t threads = MAX(MIN(stacks / STACKS_PER_THREAD, pipeline->framer_count), 1);

	for (size_t i = 0; i < threads; i++) {
		struct framer *framer = &pipeline->framers[i];

		framer->machine = &pipeline->machine;
		framer->arch = pipeline->arch;
		framer->chains_are_finished = pipeline->notes.by_sonde;
		shares[i] = (struct share){ framer, pipeline->batch.items + count * i / threads,
					    pipeline->batch.items + count * (i + 1) / threads };
		shares[i].has_thread = i > 0 && pthread_create(&shares[i].thread, NULL, frame_share,
							       &shares[i]) == 0;
	}
	for (size_t i = 0; i < threads; i++) {
		if (shares[i].has_thread)
			pthread_join(shares[i].thread, NULL);
		else
			frame_share(&shares[i]);
		error = error_first(error, shares[i].error);
	}
	return error;
}

static struct sonde_error *name_frame(struct pipeline *pipeline, struct frame *frame)
{
	/* One table of symbols serves the kernel and all of its modules. */
	struct module *module = frame->module->kind == MODULE_KERNEL
					? pipeline->machine.modules.kernel
					: frame->module;

	return namer_find(&pipeline->namer, module, frame->offset - frame->is_return,
			  &frame->function);
}

/* A sample that reads counters stands for one sample of each, weighted by how much it grew. */
static struct sonde_error *emit_for_each_counter(struct pipeline *pipeline, struct item *item)
{
	const struct perf_event_attr *attr = &item->event->attr;
	struct sonde_bytes counters = item->sample.counters;
	/* Inherited counters count for each thread apart. */
	uint64_t thread_key = attr->inherit ? (uint64_t)item->sample.tid << 40 : 0;

	for (size_t i = 0; i < counters_count(attr->read_format, counters); i++) {
		struct counter counter = counters_at(attr->read_format, counters, i);
		struct table_slot *last =
			table_insert(&pipeline->last_counts, (counter.id ^ thread_key) & INT64_MAX);

		TRY_ALLOC(last);
		item->event = catalog_by_id(pipeline->catalog, counter.id);
		item->sample.period =
			counter.value - (last->number <= counter.value ? last->number : 0);
		last->number = counter.value;
		if (item->event && item->sample.period)
			TRY(pipeline->sink(pipeline->sink_context, item));
	}
	return NULL;
}

static struct sonde_error *name_frames(struct pipeline *pipeline, struct item *item)
{
	TRY(name_frame(pipeline, &item->leaf));
	for (size_t i = 0; i < item->depth; i++)
		TRY(name_frame(pipeline, &item->frames[i]));
	forgive_start_code(item);
	return NULL;
}

static struct sonde_error *deliver(struct pipeline *pipeline, struct item *item)
{
	if (is_sample(item))
		TRY(name_frames(pipeline, item));
	quality_add(&pipeline->quality, item);
	if (item->sample.counters.size && item->event->attr.read_format & PERF_FORMAT_ID &&
	    !pipeline->machine.is_live)
		return emit_for_each_counter(pipeline, item);
	return pipeline->sink(pipeline->sink_context, item);
}

static struct sonde_error *run_batch(struct pipeline *pipeline)
{
	TRY(frame_batch(pipeline));
	vec_each(pending, &pipeline->batch)
		TRY(deliver(pipeline, &pending->item));
	clear_batch(pipeline);
	return NULL;
}

struct sonde_error *pipeline_run(struct pipeline *pipeline)
{
	size_t count;

	TRY(order_released(&pipeline->order, &count));
	for (size_t i = 0; i < count; i++) {
		TRY(follow(pipeline, pipeline->order.waiting.items[i].record));
		if (i + 1 == count || pipeline->batch.count == BATCH_ITEMS ||
		    pipeline->batch_words >= BATCH_WORDS)
			TRY(run_batch(pipeline));
	}
	order_drop(&pipeline->order, count);
	return NULL;
}

struct sonde_error *pipeline_finish(struct pipeline *pipeline)
{
	order_end(&pipeline->order);
	TRY(pipeline_run(pipeline));
	notes_explain_cuts(&pipeline->notes, &pipeline->quality);
	return NULL;
}
