/*
 * Records go through in batches of three steps. One thread follows the processes and gives each
 * sample the address space of its time. As many threads as the batch is worth find the frames.
 * One thread names them and feeds the sink, so the output does not depend on the number of threads.
 */
#include "pipeline/pipeline.h"

#include "abi/sample.h"
#include "base/parallel.h"

enum {
	BATCH_ITEMS = 2048,
	BATCH_WORDS = 1 << 20,
	STACKS_PER_THREAD = 128, /* enough work to pay for starting one */
};

struct pending {
	struct item item;
	struct space *space;
};

static struct sonde_error *init(struct pipeline *pipeline, bool is_live)
{
	size_t threads = usable_threads();

	TRY_ALLOC(pipeline->framers = calloc(threads, sizeof *pipeline->framers));
	pipeline->framer_count = threads;
	pipeline->wants = WANT_NAMES | WANT_STACKS;
	pipeline->describer.namer = pipeline->jit.namer = &pipeline->namer;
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
	filter_free(&pipeline->filter);
	vec_free(&pipeline->sites_taken);
	describer_free(&pipeline->describer);
	sites_free(&pipeline->sites);
	jit_free(&pipeline->jit);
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

static struct sonde_error *follow_change(struct pipeline *pipeline, struct item *item)
{
	TRY(machine_update(&pipeline->machine, item->record, item->sample.time, &item->mapped));
	thread_name(&pipeline->machine, item->sample.tid, item->comm);
	return jit_follow(&pipeline->jit, item);
}

static struct sonde_error *follow_sample(struct pipeline *pipeline, struct pending *pending)
{
	struct item *item = &pending->item;
	struct thread *thread;

	TRY(machine_thread(&pipeline->machine, item->sample.pid, item->sample.tid, &thread));
	memcpy(item->comm, thread->comm, sizeof item->comm);
	if (pipeline->machine.is_live && item->record->misc & MISC_STACK_ON_LOAN) {
		item->loan = (struct stack_loan *)item->sample.stack.data;
		item->sample.stack = (struct sonde_bytes){ .size = item->loan->size };
	}
	pending->space = space_share(thread->process->space);
	pipeline->batch_words += item->sample.stack.size / 8 + item->sample.chain_length;
	return NULL;
}

static struct sonde_error *follow(struct pipeline *pipeline, const struct perf_event_header *record)
{
	const struct catalog_event *event;

	TRY(find_event(pipeline, record, &event));
	TRY_ALLOC(vec_push(&pipeline->batch, (struct pending){ { record, event } }));

	struct pending *pending = &pipeline->batch.items[pipeline->batch.count - 1];
	struct item *item = &pending->item;

	TRY(sonde_sample_decode(&item->event->attr, record, &item->sample));
	if (is_sample(item) && !filter_takes_moment(&pipeline->filter, &item->sample)) {
		pipeline->batch.count--;
		return NULL;
	}
	TRY(is_sample(item) ? follow_sample(pipeline, pending) : follow_change(pipeline, item));
	item->is_of_other_task = !filter_takes_task(&pipeline->filter, item);
	return NULL;
}

static struct sonde_error *frame_share(void *context, size_t share, size_t thread)
{
	struct pipeline *pipeline = context;
	struct framer *framer = &pipeline->framers[share];
	size_t count = pipeline->batch.count, used = 0;
	struct pending *first = pipeline->batch.items + count * share / pipeline->share_count;
	struct pending *end = pipeline->batch.items + count * (share + 1) / pipeline->share_count;

	(void)thread;
	framer->machine = &pipeline->machine;
	framer->arch = pipeline->arch;
	framer->wants_stacks = pipeline->wants & WANT_STACKS;
	framer->chains_are_finished = pipeline->notes.by_sonde;
	framer->frames.count = 0;
	for (struct pending *pending = first; pending < end; pending++)
		if (is_sample(&pending->item))
			TRY(framer_add(framer, pending->space, &pending->item));
	/* Only now, as the list moves while it grows. */
	for (struct pending *pending = first; pending < end; pending++) {
		pending->item.frames = pending->item.depth ? framer->frames.items + used : NULL;
		used += pending->item.depth;
	}
	return NULL;
}

static struct sonde_error *frame_batch(struct pipeline *pipeline)
{
	size_t stacks = 0;

	vec_each(pending, &pipeline->batch)
		stacks += pending->item.sample.stack.size != 0;
	pipeline->share_count = MAX(MIN(stacks / STACKS_PER_THREAD, pipeline->framer_count), 1);
	return parallel_for(pipeline->share_count, pipeline->share_count, frame_share, pipeline);
}

static struct sonde_error *find_site(struct pipeline *pipeline, const struct item *item,
				     struct frame *frame)
{
	if (frame->module->kind == MODULE_ANONYMOUS)
		TRY(jit_locate(&pipeline->jit, item, frame));
	if (pipeline->machine.is_live)
		return namer_find(&pipeline->namer, frame->module, frame->offset - frame->is_return,
				  &frame->function);
	return sites_get(&pipeline->sites, frame->module, frame->offset, frame->is_return,
			 &frame->site);
}

static struct sonde_error *find_sites(struct pipeline *pipeline, struct item *item)
{
	TRY(find_site(pipeline, item, &item->leaf));
	for (size_t i = 0; i < item->depth; i++)
		TRY(find_site(pipeline, item, &item->frames[i]));
	return NULL;
}

static struct sonde_error *describe_batch(struct pipeline *pipeline)
{
	size_t known = pipeline->sites.all.count;

	vec_each(pending, &pipeline->batch)
		if (is_sample(&pending->item))
			TRY(find_sites(pipeline, &pending->item));

	struct site **new = pipeline->sites.all.items + known;
	size_t count = pipeline->sites.all.count - known;

	if (!count)
		return NULL;
	TRY(describe_sites(&pipeline->describer, pipeline->wants, new, count));
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(vec_push(
			&pipeline->sites_taken,
			filter_takes_code(&pipeline->filter, new[i]->module, new[i]->function)));
	return NULL;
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
	if (pipeline->machine.is_live) {
		TRY(find_sites(pipeline, item));
		forgive_start_code(item);
		return NULL;
	}
	item->leaf.function = item->leaf.site->function;
	for (size_t i = 0; i < item->depth; i++)
		item->frames[i].function = item->frames[i].site->function;
	item->is_in_other_code = !pipeline->sites_taken.items[item->leaf.site->index];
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
	if (!pipeline->machine.is_live)
		TRY(describe_batch(pipeline));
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
