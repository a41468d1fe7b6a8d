/*
 * One thread follows the processes, and fills a batch with records and the address spaces of their
 * time. Meanwhile all threads share the finding of frames for the batch before, and one feeds the
 * batch before that to the sink. Between two such turns, new sites are described.
 */
#include "pipeline/pipeline.h"

#include "abi/growth.h"
#include "abi/sample.h"
#include "pipeline/wall_raw.h"

/* Enough work to pay for starting one. */
enum {
	STACKS_PER_THREAD = 128,
	PARTS_PER_THREAD = 4,
};

static struct sonde_error *init(struct pipeline *pipeline, bool is_live)
{
	pipeline->threads = usable_threads();
	pipeline->opening = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pipeline->filling = &pipeline->batches[0];
	pipeline->framing = &pipeline->batches[1];
	pipeline->delivering = &pipeline->batches[2];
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

void pipeline_stop(struct pipeline *pipeline)
{
	sonde_error_free(team_finish(&pipeline->team));
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline_stop(pipeline);
	for (size_t i = 0; i < ARRAY_SIZE(pipeline->batches); i++)
		batch_free(&pipeline->batches[i]);
	for (size_t i = 0; i < pipeline->threads; i++)
		framer_free(&pipeline->framers[i]);
	table_free(&pipeline->last_counts);
	order_free(&pipeline->order);
	filter_free(&pipeline->filter);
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
	if (record->type != RECORD_NOTE)
		return NULL;
	TRY(jit_take_note(&pipeline->jit, record));
	return notes_read(&pipeline->notes, record, &pipeline->namer, &pipeline->quality);
}

struct sonde_error *pipeline_add(struct pipeline *pipeline, const struct perf_event_header *record)
{
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return on_user_record(pipeline, record);

	uint64_t time = catalog_time(pipeline->catalog, record);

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

/* Notes what the sample's process has mapped now, for the threads that find its frames later. */
static void hold_spaces(struct pipeline *pipeline, struct pending *pending, struct space *user)
{
	const struct sonde_sample *sample = &pending->item.sample;

	pending->has_jit = jit_run_at(&pipeline->jit, sample->pid, sample->time);
	pending->spaces.user = space_share(user);
	pending->spaces.kernel = space_share(pipeline->machine.kernel_space);
	batch_count_sample(pipeline->filling, sample);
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
	hold_spaces(pipeline, pending, thread->process->space);
	return NULL;
}

/* A wait is a span, of which the filter takes the part that lies in its own. */
static void clip_wait(const struct filter *filter, struct item *item)
{
	struct sonde_sample *sample = &item->sample;
	uint64_t start = sample->time - MIN(sample->period, sample->time), length = 0, end = 0;

	if (wall_state_of(item->event) <= WALL_RUNNING)
		return;
	vec_each(span, &filter->times) {
		uint64_t from = MAX(start, span->start), to = MIN(sample->time, span->end);

		if (from < to) {
			length += to - from;
			end = MAX(end, to);
		}
	}
	sample->period = MIN(length, sample->period); /* spans may overlap */
	sample->time = end ?: sample->time;
}

static struct sonde_error *follow(struct pipeline *pipeline, const struct perf_event_header *record)
{
	struct batch *batch = pipeline->filling;
	const struct catalog_event *event = catalog_owner(pipeline->catalog, record);

	if (!event)
		return error_new(EBADMSG, "a record belongs to no event that it describes");
	TRY_ALLOC(vec_push(&batch->all, (struct pending){ { record, event } }));

	struct pending *pending = &batch->all.items[batch->all.count - 1];
	struct item *item = &pending->item;

	if (!sample_decode(&event->attr, record, &item->sample)) {
		batch->all.count--;
		pipeline->malformed++;
		return pipeline->machine.is_live ? record_too_short(record) : NULL;
	}

	bool is_raw_wait = item->sample.raw.size && take_raw_wait(event, &item->sample);

	if (is_sample(item) && pipeline->filter.times.count)
		clip_wait(&pipeline->filter, item);
	if (is_sample(item) && !filter_takes_moment(&pipeline->filter, &item->sample)) {
		pending->only_counts = reads_counters(&event->attr, &item->sample);
		if (!pending->only_counts) {
			batch->all.count--;
			return NULL;
		}
	}
	if (is_raw_wait)
		TRY(batch_keep_chain(batch, &item->sample));
	else if (item->sample.raw.size)
		complete_from_registers(&pipeline->ibs, &event->attr, &item->sample);
	TRY(is_sample(item) ? follow_sample(pipeline, pending) : follow_change(pipeline, item));
	item->is_of_other_task =
		pending->only_counts || !filter_takes_task(&pipeline->filter, item);
	return NULL;
}

static void prepare_framers(struct pipeline *pipeline, struct batch *batch)
{
	for (size_t i = 0; i < pipeline->threads; i++) {
		struct framer *framer = &pipeline->framers[i];

		framer->machine = &pipeline->machine;
		framer->arch = pipeline->arch;
		framer->wants = pipeline->wants;
		framer->chains_are_finished = pipeline->notes.by_sonde;
		framer->frames = &batch->frames[i];
		framer->last = (struct known_callers){ 0 };
	}
}

static struct sonde_error *do_part_of_turn(void *context, size_t task, size_t thread)
{
	struct pipeline *pipeline = context;

	/* The longest comes first, as it cannot be shared. */
	return task ? batch_frame(pipeline, pipeline->framing, task - 1, thread)
		    : batch_deliver(pipeline, pipeline->delivering);
}

static struct sonde_error *describe(struct pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->opening);

	struct sonde_error *error = batch_describe(pipeline, pipeline->framing);

	pthread_mutex_unlock(&pipeline->opening);
	return error;
}

/* Moves each batch on by one step. */
static struct sonde_error *turn(struct pipeline *pipeline)
{
	struct batch *delivered = pipeline->delivering;

	TRY(team_finish(&pipeline->team));
	TRY(describe(pipeline));
	batch_clear(delivered);
	pipeline->delivering = pipeline->framing;
	pipeline->framing = pipeline->filling;
	pipeline->filling = delivered;

	size_t parts = batch_parts(pipeline->framing);
	size_t threads = (parts + batch_parts(pipeline->delivering)) / PARTS_PER_THREAD;

	prepare_framers(pipeline, pipeline->framing);
	team_start(&pipeline->team, 1 + parts, MIN(1 + threads, pipeline->threads), do_part_of_turn,
		   pipeline);
	return NULL;
}

struct sonde_error *pipeline_catch_up(struct pipeline *pipeline)
{
	while (pipeline->framing->all.count || pipeline->delivering->all.count)
		TRY(turn(pipeline));
	return team_finish(&pipeline->team);
}

static struct sonde_error *frame_part(void *context, size_t part, size_t thread)
{
	struct pipeline *pipeline = context;

	return batch_frame(pipeline, pipeline->filling, part, thread);
}

/* A recorder spares the program's CPUs and caches: it has one batch, and threads only if late. */
static struct sonde_error *frame_in_place(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->filling;
	size_t threads = MIN(batch->stack_copies / STACKS_PER_THREAD, pipeline->threads);

	prepare_framers(pipeline, batch);
	TRY(parallel_for(batch_parts(batch), threads, frame_part, pipeline));
	batch->framed = batch->all.count;
	batch->stack_copies = 0;
	return NULL;
}

static struct sonde_error *run_in_place(struct pipeline *pipeline)
{
	TRY(frame_in_place(pipeline));
	TRY(batch_name(pipeline, pipeline->filling));
	batch_clear(pipeline->filling);
	return NULL;
}

static struct sonde_error *run_batch(struct pipeline *pipeline)
{
	return pipeline->machine.is_live ? run_in_place(pipeline) : turn(pipeline);
}

struct sonde_error *pipeline_add_in_order(struct pipeline *pipeline,
					  const struct perf_event_header *record)
{
	if (batch_is_full(pipeline->filling))
		TRY(run_batch(pipeline));
	return follow(pipeline, record);
}

static struct pending *draft_of(const struct pipeline *pipeline)
{
	return &pipeline->filling->all.items[pipeline->filling->all.count];
}

struct sonde_error *pipeline_draft(struct pipeline *pipeline, size_t event, bool in_kernel,
				   struct item **item)
{
	static const struct perf_event_header headers[] = {
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof *headers },
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sizeof *headers },
	};
	static const struct pending empty;

	if (batch_is_full(pipeline->filling))
		TRY(run_batch(pipeline));
	TRY_ALLOC(vec_reserve(&pipeline->filling->all, 1));
	*draft_of(pipeline) = empty;
	*item = &draft_of(pipeline)->item;
	(*item)->record = &headers[in_kernel];
	(*item)->event = &pipeline->catalog->events.items[event];
	return NULL;
}

struct sonde_error *pipeline_add_draft(struct pipeline *pipeline, struct space *user)
{
	struct batch *batch = pipeline->filling;
	struct pending *pending = draft_of(pipeline);
	struct item *item = &pending->item;
	bool is_of_other_moment = !filter_takes_moment(&pipeline->filter, &item->sample);

	if (is_of_other_moment && is_sample(item))
		return NULL;
	item->sample.id = item->sample.stream_id =
		item->event->ids.count ? *item->event->ids.items : 0;
	if (item->sample.branch_count)
		TRY(batch_keep_branches(batch, &item->sample));
	if (item->sample.chain_length)
		TRY(batch_keep_chain(batch, &item->sample));
	hold_spaces(pipeline, pending, user);
	item->is_of_other_task = is_of_other_moment || !filter_takes_task(&pipeline->filter, item);
	batch->all.count++;
	return NULL;
}

typedef struct sonde_error *record_step(struct pipeline *pipeline,
					const struct perf_event_header *record);

static struct sonde_error *take_released(struct pipeline *pipeline, record_step *take)
{
	size_t count;

	TRY(order_released(&pipeline->order, &count));
	for (size_t i = 0; i < count; i++)
		TRY(take(pipeline, pipeline->order.waiting.items[i].record));
	order_drop(&pipeline->order, count);
	return NULL;
}

struct sonde_error *pipeline_run(struct pipeline *pipeline)
{
	return take_released(pipeline, pipeline_add_in_order) ?: run_batch(pipeline);
}

struct sonde_error *pipeline_unwind_ahead(struct pipeline *pipeline)
{
	return take_released(pipeline, follow) ?: frame_in_place(pipeline);
}

struct sonde_error *pipeline_finish(struct pipeline *pipeline)
{
	order_end(&pipeline->order);
	TRY(pipeline_run(pipeline));
	TRY(pipeline_catch_up(pipeline));
	notes_explain_cuts(&pipeline->notes, &pipeline->quality);
	return NULL;
}
