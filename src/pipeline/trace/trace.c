#include "pipeline/trace/trace.h"

#include "abi/sample.h"

enum {
	MOST_COPIED = MiB(256),
	MOST_QUEUES = 1 << 16,
	EMITTED_PER_DROP = 1 << 17, /* some megabytes of trace */
	ID_DISTANCE = 1000000000,   /* from the ids of real events, as in perf */
};

void trace_free(struct trace *trace)
{
	table_each(slot, &trace->queues) {
		struct trace_queue *queue = slot->pointer;

		trace->decoder->close_queue(queue);
		vec_each(piece, &queue->pieces)
			free(piece->copy);
		vec_free(&queue->pieces);
		free(queue);
	}
	if (trace->state && trace->decoder->stop)
		trace->decoder->stop(trace);
	table_free(&trace->queues);
	table_free(&trace->running);
	vec_free(&trace->heap);
	free(trace->state);
	*trace = (struct trace){ 0 };
}

static bool is_before(struct trace_turn a, struct trace_turn b)
{
	return a.time != b.time ? a.time < b.time : a.queue->number < b.queue->number;
}

static struct sonde_error *heap_add(struct trace *trace, struct trace_turn turn)
{
	TRY_ALLOC(vec_push(&trace->heap, turn));

	struct trace_turn *heap = trace->heap.items;
	size_t at = trace->heap.count - 1;

	for (; at && is_before(turn, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = turn;
	return NULL;
}

static void heap_replace_top(struct trace *trace, struct trace_turn turn)
{
	struct trace_turn *heap = trace->heap.items;
	size_t at = 0, count = trace->heap.count;

	for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
		child += child + 1 < count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], turn))
			break;
		heap[at] = heap[child];
	}
	heap[at] = turn;
}

const struct trace_piece *trace_take_piece(struct trace *trace, struct trace_queue *queue)
{
	struct trace_piece *done = queue->taken ? &queue->pieces.items[queue->taken - 1] : NULL;

	if (done && done->copy) {
		trace->copied_bytes -= done->size;
		free(TAKE(done->copy));
	}
	if (queue->taken > queue->pieces.count / 2) {
		vec_remove(&queue->pieces, 0, queue->taken);
		queue->taken = 0;
	}
	return queue->taken < queue->pieces.count ? &queue->pieces.items[queue->taken++] : NULL;
}

static struct sonde_error *get_queue(struct trace *trace, struct auxtrace_record record,
				     struct trace_queue **queue)
{
	TRY_ALLOC(table_reserve(&trace->queues, trace->queues.count + 1));
	*queue = table_pointer(&trace->queues, record.queue);
	if (*queue)
		return NULL;
	TRY_ALLOC(*queue = malloc(sizeof **queue));
	**queue = (struct trace_queue){ record.queue, record.cpu, record.tid };
	table_insert(&trace->queues, record.queue)->pointer = *queue;
	if (trace->queues.count > MOST_QUEUES)
		return error_new(EBADMSG, "its trace has more than %d buffers", MOST_QUEUES);
	return trace->decoder->open_queue(trace, *queue);
}

static struct sonde_error *add_piece(struct trace *trace, const struct perf_event_header *header,
				     struct cursor bytes, uint64_t time, bool needs_copy)
{
	struct trace_turn turn;
	struct trace_piece piece = { bytes.pos, cursor_left(&bytes), time };

	if (!piece.size)
		return NULL;
	TRY(get_queue(trace, auxtrace_of(header), &turn.queue));
	TRY_ALLOC(vec_reserve(&turn.queue->pieces, 1));
	if (needs_copy) {
		TRY_ALLOC(piece.copy = malloc(piece.size));
		piece.bytes = memcpy(piece.copy, piece.bytes, piece.size);
		trace->copied_bytes += piece.size;
	}
	turn.queue->pieces.items[turn.queue->pieces.count++] = piece;
	if (turn.queue->is_waiting)
		return NULL;
	turn.queue->is_waiting = trace->decoder->find(trace, turn.queue, &turn.time);
	return turn.queue->is_waiting ? heap_add(trace, turn) : NULL;
}

static struct sonde_error *add_piece_of_file(void *trace, const struct perf_event_header *record,
					     struct cursor bytes, uint64_t time)
{
	return add_piece(trace, record, bytes, time, false);
}

struct sonde_error *trace_add(struct trace *trace, const struct perf_event_header *record)
{
	struct reader *reader = trace->reader;

	if (trace->decoder->add)
		return trace->decoder->add(trace, record);
	if (trace->has_all_pieces)
		return NULL;
	return add_piece(trace, record, reader_trace(reader), reader_record_time(reader),
			 reader_is_pipe(reader));
}

static const struct trace_decoder *decoder_for(enum trace_type type)
{
	if (type == TRACE_CORESIGHT)
		return &coresight_decoder;
	return type == TRACE_ARM_SPE ? &spe_decoder : NULL;
}

struct sonde_error *trace_start(struct trace *trace, struct reader *reader,
				struct pipeline *pipeline, struct itrace options)
{
	const struct description *description = reader_description(reader);
	const struct trace_decoder *decoder = decoder_for(description->trace_type);

	if (trace->decoder || options.is_off || !decoder)
		return NULL;
	if (!options.is_given && !options.kinds)
		options.kinds = ITRACE_ALL;
	*trace = (struct trace){
		.decoder = decoder,
		.reader = reader,
		.pipeline = pipeline,
		.options = options,
		.clock = &description->trace_clock,
		.is_timed = catalog_samples(&description->catalog, PERF_SAMPLE_TIME),
	};
	TRY(trace->decoder->start(trace));

	/* Hardware hands a buffer over when it is full, which may be many rounds late. */
	trace->has_all_pieces = trace->is_timed && !reader_is_pipe(reader) && !trace->decoder->add;
	return trace->has_all_pieces ? reader_scan_traces(reader, add_piece_of_file, trace) : NULL;
}

static struct sonde_error *emit_until(struct trace *trace, uint64_t last)
{
	while (trace->heap.count && trace->heap.items->time <= last) {
		struct trace_turn turn = *trace->heap.items;

		TRY(trace->decoder->emit(trace, turn.queue, turn.time));
		turn.queue->is_waiting = trace->decoder->find(trace, turn.queue, &turn.time);
		if (!turn.queue->is_waiting)
			turn = trace->heap.items[--trace->heap.count];
		heap_replace_top(trace, turn);
		if (++trace->emitted % EMITTED_PER_DROP == 0)
			reader_drop_pages(trace->reader);
	}
	return NULL;
}

static struct sonde_error *set_running(struct trace *trace, int32_t cpu, uint32_t pid, uint32_t tid)
{
	struct table_slot *slot = table_insert(&trace->running, (uint32_t)cpu);

	TRY_ALLOC(slot);
	slot->number = (uint64_t)pid << 32 | tid;
	return NULL;
}

static struct sonde_error *follow_switch(struct trace *trace,
					 const struct perf_event_header *record)
{
	const struct catalog_event *event = catalog_owner(trace->pipeline->catalog, record);
	struct cursor body = record_body(record);
	uint32_t pid = take_u32(&body), tid = take_u32(&body);
	struct sonde_sample trailer;

	if (!sample_decode(&event->attr, record, &trailer) || trailer.cpu < 0)
		return NULL;
	if (is_switch(record) && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return set_running(trace, trailer.cpu, (uint32_t)trailer.pid,
				   (uint32_t)trailer.tid);
	/* A task's own record does not tell who comes next. */
	return record->type == PERF_RECORD_SWITCH ? NULL
						  : set_running(trace, trailer.cpu, pid, tid);
}

struct sonde_error *trace_follow(struct trace *trace, const struct perf_event_header *record)
{
	if (trace->decoder->follow)
		return trace->decoder->follow(trace, record);

	uint64_t time = trace->is_timed ? catalog_time(trace->pipeline->catalog, record) : 0;

	if (time)
		TRY(emit_until(trace, time - 1));
	if (is_switch(record) || record->type == PERF_RECORD_ITRACE_START)
		return follow_switch(trace, record);
	return NULL;
}

bool trace_is_overfull(const struct trace *trace)
{
	return trace->copied_bytes > MOST_COPIED;
}

struct sonde_error *trace_flush(struct trace *trace)
{
	return emit_until(trace, UINT64_MAX);
}

struct sonde_error *trace_finish(struct trace *trace)
{
	if (!trace->decoder)
		return NULL;
	if (trace->decoder->finish)
		return trace->decoder->finish(trace);
	TRY(trace_flush(trace));
	table_each(slot, &trace->queues)
		trace->pipeline->quality.trace.damage +=
			trace->decoder->count_damage(slot->pointer);
	return NULL;
}

struct perf_event_attr trace_attr(const struct trace *trace, const struct catalog_event *source)
{
	const struct perf_event_attr *real = &source->attr;
	uint64_t kept = (TRAILER_FIELDS & ~PERF_SAMPLE_TIME) | PERF_SAMPLE_PHYS_ADDR;

	return (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof *real,
		.sample_type = (real->sample_type & kept) | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_PERIOD | (trace->is_timed ? PERF_SAMPLE_TIME : 0),
		.exclude_user = real->exclude_user,
		.exclude_kernel = real->exclude_kernel,
		.exclude_hv = real->exclude_hv,
		.exclude_host = real->exclude_host,
		.exclude_guest = real->exclude_guest,
		.sample_id_all = real->sample_id_all,
	};
}

struct sonde_error *trace_add_event(struct trace *trace, const struct catalog_event *source,
				    const struct perf_event_attr *attr, const char *name)
{
	const struct catalog *catalog = trace->pipeline->catalog;
	uint64_t id = (source->ids.count ? *source->ids.items : 0) + ID_DISTANCE;

	while (table_find(&catalog->index_by_id, id))
		id++;
	trace->pipeline->quality.is_of_trace = true;
	return reader_add_event(trace->reader, attr, name, id);
}

void trace_set_origin(struct trace *trace, struct trace_queue *queue, int32_t context,
		      struct sonde_sample *sample)
{
	const struct table_slot *running = NULL;

	/* A thread's own buffer knows best: in a container, the trace has the host's ids. */
	if (context != -1 && (queue->cpu >= 0 || queue->tid == -1))
		queue->tid = context;
	else
		running = table_find(&trace->running, (uint32_t)queue->cpu);
	sample->cpu = queue->cpu;
	sample->tid = running ? (int32_t)running->number : queue->tid;
	if (running) {
		sample->pid = (int32_t)(running->number >> 32);
		return;
	}

	const struct thread *thread =
		table_pointer(&trace->pipeline->machine.threads, (uint32_t)sample->tid);

	sample->pid = thread ? thread->process->pid : sample->tid ? -1 : 0;
}
