#include "pipeline/trace/trace_etm.h"

#include "abi/sample.h"

enum {
	PERFS_PERIOD = 100000,
	BYTES_PER_PERIOD = KiB(8), /* of our own views, for up to about 100,000 samples */
	CHUNKS_PER_DROP = 64,
};

static void choose_kinds(struct coresight *coresight, const struct itrace *options)
{
	unsigned kinds = options->kinds;

	if (kinds == ITRACE_ALL)
		kinds = ITRACE_BRANCHES |
			(options->is_for_script ? ITRACE_CALLS | ITRACE_GAPS : ITRACE_INSTRUCTIONS);
	coresight->kinds = kinds;
	coresight->period = options->period ?: PERFS_PERIOD;
	if (kinds & (ITRACE_CALLS | ITRACE_RETURNS))
		coresight->branch_filter = call_and_return_flags(kinds);
	else if (kinds & ITRACE_BRANCHES)
		coresight->branch_filter = IS_BRANCH;
}

static void choose_time(struct coresight *coresight, const struct itrace *options)
{
	bool all_have_clock = true;

	vec_each(cpu, &coresight->info.cpus) {
		coresight->has_timestamps |=
			cpu->unit.configr & ETM_TIMESTAMPS && !options->ignores_timestamps;
		all_have_clock &= cpu->has_kernel_clock;
	}
	coresight->has_clock = all_have_clock || options->trusts_timestamps;
}

static struct sonde_error *add_event(struct coresight *coresight, struct perf_event_attr attr,
				     bool has_branch_stack, size_t *index)
{
	const struct catalog *catalog = coresight->trace->pipeline->catalog;
	const struct catalog_event source = catalog->events.items[coresight->source_event];

	attr.sample_type |= has_branch_stack ? PERF_SAMPLE_BRANCH_STACK : 0;
	attr.branch_sample_type = has_branch_stack ? PERF_SAMPLE_BRANCH_HW_INDEX : 0;
	*index = catalog->events.count;
	return trace_add_event(coresight->trace, &source, &attr, NULL);
}

static struct sonde_error *add_events(struct coresight *coresight,
				      const struct catalog_event *source)
{
	const struct itrace *options = &coresight->trace->options;
	struct perf_event_attr attr = trace_attr(coresight->trace, source), branches;

	coresight->source_event = source->index;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_TIME;
	attr.sample_type |= coresight->has_timestamps ? PERF_SAMPLE_TIME : 0;
	branches = attr;
	branches.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	branches.sample_period = 1;
	branches.sample_type |= PERF_SAMPLE_ADDR;
	if (coresight->kinds & (ITRACE_BRANCHES | ITRACE_EXCEPTIONS))
		TRY(add_event(coresight, branches, !options->is_given && options->branch_depth,
			      &coresight->branch_event));
	attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	attr.sample_period = coresight->period;
	attr.sample_type |= options->chain_depth ? PERF_SAMPLE_CALLCHAIN : 0;
	if (coresight->kinds & ITRACE_INSTRUCTIONS)
		TRY(add_event(coresight, attr, options->branch_depth,
			      &coresight->instruction_event));
	return NULL;
}

static struct sonde_error *start(struct trace *trace)
{
	const struct buffer *info = &reader_description(trace->reader)->trace_info;
	struct coresight *coresight;

	TRY_ALLOC(trace->state = coresight = calloc(1, sizeof *coresight));
	coresight->trace = trace;
	TRY(etm_info_read(&coresight->info, cursor_over(info->data, info->size)));
	choose_kinds(coresight, &trace->options);
	choose_time(coresight, &trace->options);
	vec_each(event, &trace->pipeline->catalog->events)
		if (event->attr.type == coresight->info.pmu_type)
			return add_events(coresight, event);
	return error_new(EBADMSG, "its CoreSight trace belongs to none of its events; --no-itrace "
				  "reads the rest");
}

static void stop(struct trace *trace)
{
	struct coresight *coresight = trace->state;

	vec_each(stream, &coresight->streams)
		etm_stream_free(*stream);
	vec_free(&coresight->streams);
	view_free(&coresight->view);
	code_images_free(&coresight->images);
	aux_free(&coresight->aux);
	history_free(&coresight->history);
	vec_free(&coresight->info.cpus);
}

static struct sonde_error *add(struct trace *trace, const struct perf_event_header *record)
{
	struct coresight *coresight = trace->state;

	return aux_add_piece(&coresight->aux, auxtrace_of(record), reader_trace(trace->reader),
			     !reader_is_pipe(trace->reader),
			     trace->is_timed ? reader_record_time(trace->reader) : UINT64_MAX - 1);
}

static struct sonde_error *follow(struct trace *trace, const struct perf_event_header *record)
{
	const struct catalog *catalog = trace->pipeline->catalog;
	struct coresight *coresight = trace->state;
	struct cursor body = record_body(record);
	struct sonde_sample trailer;

	if (record->type == PERF_RECORD_SAMPLE)
		return NULL;
	coresight->moment = trace->is_timed ? MAX(coresight->moment, catalog_time(catalog, record))
					    : coresight->moment + 1;
	if (record->type != PERF_RECORD_AUX && record->type != PERF_RECORD_ITRACE_START &&
	    record->type != PERF_RECORD_AUX_OUTPUT_HW_ID)
		return history_follow(&coresight->history, &trace->pipeline->machine, record,
				      coresight->moment);

	const struct catalog_event *event = catalog_owner(catalog, record);

	if (!sample_decode(&event->attr, record, &trailer))
		return NULL;
	if (record->type != PERF_RECORD_AUX_OUTPUT_HW_ID)
		return aux_follow(&coresight->aux, record, &trailer, coresight->moment);
	etm_info_set_hardware_id(&coresight->info, trailer.cpu, take_u64(&body));
	return NULL;
}

/* The streams that have a step left are a heap, with the next on top. */
struct merge {
	struct coresight *coresight;
	struct ahead ahead;
	VEC(struct etm_stream *) heap;
	size_t chunks;
};

static void merge_free(struct merge *merge)
{
	ahead_stop(&merge->ahead);
	vec_free(&merge->heap);
}

static bool is_before(const struct etm_stream *a, const struct etm_stream *b)
{
	uint64_t left = a->current.items[a->taken].order, right = b->current.items[b->taken].order;

	return left != right ? left < right : a->number < b->number;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct etm_stream **heap = merge->heap.items, *stream = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], stream))
			break;
		heap[at] = heap[child];
	}
	heap[at] = stream;
}

/* Leaves the stream without steps if it has ended. */
static struct sonde_error *take_chunk(struct merge *merge, struct etm_stream *stream)
{
	chunk used = stream->current;

	TRY(ahead_wait(&merge->ahead, &stream->errand));
	stream->current = stream->next;
	stream->next = used;
	stream->taken = 0;
	if (stream->current.count) {
		ahead_ask(&merge->ahead, &stream->errand);
	} else {
		vec_free(&stream->current);
		vec_free(&stream->next);
	}
	if (++merge->chunks % CHUNKS_PER_DROP == 0) {
		reader_drop_pages(merge->coresight->trace->reader);
		aux_drop_pages(&merge->coresight->aux);
	}
	return NULL;
}

static struct sonde_error *start_streams(struct merge *merge)
{
	struct coresight *coresight = merge->coresight;

	ahead_start(&merge->ahead,
		    MIN(coresight->streams.count, coresight->trace->pipeline->threads - 1));
	vec_each(stream, &coresight->streams)
		ahead_ask(&merge->ahead, &(*stream)->errand);
	vec_each(stream, &coresight->streams) {
		TRY(take_chunk(merge, *stream));
		TRY_ALLOC(!(*stream)->current.count || vec_push(&merge->heap, *stream));
	}
	for (size_t i = merge->heap.count / 2; i--;)
		sift_down(merge, i);
	return NULL;
}

static struct sonde_error *merge_streams(struct coresight *coresight)
{
	CLEANUP(merge_free) struct merge merge = { coresight };

	TRY(start_streams(&merge));
	while (merge.heap.count) {
		struct etm_stream *stream = *merge.heap.items;

		TRY(coresight_emit(coresight, stream, &stream->current.items[stream->taken++]));
		if (stream->taken == stream->current.count)
			TRY(take_chunk(&merge, stream));
		if (!stream->current.count)
			*merge.heap.items = merge.heap.items[--merge.heap.count];
		sift_down(&merge, 0);
	}
	return TAKE(coresight->view.error);
}

/* perf's period would give a short trace no samples. An odd one keeps out of step with loops. */
static void fit_period(struct coresight *coresight)
{
	uint64_t size = 0;

	vec_each(fragment, &coresight->aux.fragments)
		size += fragment->buffer ? fragment->end - fragment->start : 0;
	coresight->period = size / BYTES_PER_PERIOD | 1;
}

/* The kernel's own reports are in the quality already. */
static void add_gaps(struct trace_gaps *all, struct trace_gaps found)
{
	found.truncated = all->truncated;
	found.partial = all->partial;
	found.collided = all->collided;
	*all = found;
}

static struct sonde_error *finish(struct trace *trace)
{
	struct coresight *coresight = trace->state;
	struct pipeline *pipeline = trace->pipeline;

	if (!(coresight->kinds &
	      (ITRACE_BRANCHES | ITRACE_INSTRUCTIONS | ITRACE_GAPS | ITRACE_EXCEPTIONS)))
		return NULL;
	/* Other threads must be idle: unwinders open modules, and delivery changes the quality. */
	TRY(pipeline_run(pipeline));
	TRY(pipeline_catch_up(pipeline));
	TRY(history_finish(&coresight->history, &pipeline->machine));
	TRY(aux_finish(&coresight->aux));
	if (!trace->options.is_given && trace->options.kinds == ITRACE_INSTRUCTIONS)
		fit_period(coresight);
	coresight->images =
		(struct code_images){ &pipeline->namer, &pipeline->opening, trace->path };
	coresight->view =
		(struct view){ &coresight->history, &pipeline->machine, &coresight->images };
	TRY(code_images_init(&coresight->images));
	TRY(coresight_plan(coresight));
	TRY(merge_streams(coresight));
	add_gaps(&pipeline->quality.trace, coresight->gaps);
	return NULL;
}

const struct trace_decoder coresight_decoder = {
	start, .add = add, .follow = follow, .finish = finish, .stop = stop,
};
