/* Decodes the next chunk of a stream. This runs on any thread, and changes only the stream. */
#include "pipeline/trace/trace_etm.h"

enum {
	CHUNK_STEPS = 4096,
	BLOCK_SIZE = 256, /* one byte can stand for two dozen branches */
};

static void close_decoder(struct etm_stream *stream)
{
	if (stream->decoder)
		etm_decoder_close(stream->decoder);
	free(TAKE(stream->decoder));
}

void etm_stream_free(struct etm_stream *stream)
{
	close_decoder(stream);
	sonde_error_free(stream->errand.error);
	view_free(&stream->view);
	vec_free(&stream->stretches);
	vec_free(&stream->next);
	vec_free(&stream->current);
	etm_stream_forget_stacks(stream);
	free(stream);
}

static const struct fragment *fragment_of(const struct etm_stream *stream)
{
	return stream->stretches.items[stream->stretches_done].fragment;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	struct etm_stream *stream = context;

	size = view_read(&stream->view, address, bytes, size);
	stream->decoder->flow.owner = stream->view.thread;
	return size;
}

static void on_step(void *context, const struct etm_step *step)
{
	struct etm_stream *stream = context;
	const struct flow_facts *facts = &step->branch.facts;

	if (!(stream->coresight->kinds & (ITRACE_BRANCHES | ITRACE_INSTRUCTIONS)) && !facts->gap &&
	    !facts->exception && !facts->is_exception_return)
		return;
	if (!vec_reserve(&stream->next, 1)) {
		stream->view.error = error_first(stream->view.error, error_no_memory());
		return;
	}

	struct timed_step *timed = &stream->next.items[stream->next.count++];

	*timed = (struct timed_step){ *step, stream->order, stream->time,
				      .is_last = stream->is_ending };
	if (facts->gap == GAP_NO_CODE)
		timed->why_missing =
			view_why_missing(&stream->view, step->branch.from, &timed->image);
}

static void on_context(void *context, struct etm_context now)
{
	struct etm_stream *stream = context;
	const struct fragment *fragment = fragment_of(stream);
	bool is_of_thread = fragment->buffer && fragment->buffer->cpu < 0 && fragment->tid != -1;

	/* In a container, the trace has the host's ids. */
	if (now.tid == -1 ||
	    (is_of_thread && !era_at(&stream->coresight->history.threads, now.tid, 0)))
		now.tid = fragment->tid;

	int32_t other_pid = now.tid ? -1 : 0; /* unknown, but for the idle task's */

	view_enter(&stream->view, now.tid == fragment->tid ? fragment->pid : other_pid, now.tid,
		   now.is_guest);
	stream->decoder->flow.owner = stream->view.thread;
}

/* What comes before a stretch's first timestamp gets that one too. */
static void on_timestamp(void *context, uint64_t ticks)
{
	struct etm_stream *stream = context;
	const struct coresight *coresight = stream->coresight;
	const struct trace_clock *clock = coresight->trace->clock;

	if (!coresight->has_timestamps || !ticks)
		return;
	stream->order = ticks;
	if (coresight->has_clock)
		stream->time = clock->multiplier ? trace_clock_time(clock, ticks) : ticks;
	for (size_t i = stream->first_untimed; !stream->has_timestamp && i < stream->next.count;
	     i++) {
		stream->next.items[i].order = stream->order;
		stream->next.items[i].time = stream->time;
	}
	stream->has_timestamp = true;
	if (!coresight->has_clock || !coresight->trace->is_timed)
		return;
	stream->view.is_exact = true;
	view_set_moment(&stream->view, stream->time);
	stream->decoder->flow.owner = stream->view.thread;
}

static struct sonde_error *open_decoder(struct etm_stream *stream)
{
	const struct coresight *coresight = stream->coresight;
	const struct etm_client client = {
		stream,
		read_code,
		on_step,
		on_context,
		on_timestamp,
		.wants_code = coresight->trace->options.wants_code,
		.wants_runs = coresight->kinds & ITRACE_INSTRUCTIONS,
	};

	TRY_ALLOC(stream->decoder = malloc(sizeof *stream->decoder));
	return etm_decoder_open(stream->decoder, &stream->cpu->unit, client);
}

static struct sonde_error *begin_stretch(struct etm_stream *stream)
{
	const struct stretch *stretch = &stream->stretches.items[stream->stretches_done];
	const struct fragment *fragment = stretch->fragment;
	bool is_own = fragment->cpu < 0 || fragment->cpu == stream->cpu->number;

	if (!stream->decoder)
		TRY(open_decoder(stream));
	stream->is_in_stretch = true;
	stream->has_timestamp = stream->view.is_exact = false;
	stream->first_untimed = stream->next.count;
	stream->position = fragment->start;
	if (stream->coresight->has_timestamps)
		stream->time = fragment->time;
	else
		stream->order = stretch->rank;
	/* Another CPU may have begun long before the one that emptied their sink. */
	stream->view.earliest =
		is_own ? fragment->first_moment : MIN(stream->view.latest, fragment->first_moment);
	stream->view.latest = fragment->last_moment;
	on_context(stream, (struct etm_context){ .tid = -1 });
	TRY(TAKE(stream->view.error));
	if (fragment->lacks_start || !fragment->buffer)
		etm_flow_lose(&stream->decoder->flow, GAP_TRUNCATED);
	return NULL;
}

static void end_stretch(struct etm_stream *stream)
{
	const struct fragment *fragment = fragment_of(stream);

	etm_decoder_drain(stream->decoder);
	stream->is_ending = stream->stretches_done + 1 == stream->stretches.count;
	etm_decoder_end(stream->decoder,
			fragment->lacks_end || fragment->flags & PERF_AUX_FLAG_TRUNCATED);
	stream->stretches_done++;
	stream->is_in_stretch = false;
	if (stream->is_ending)
		close_decoder(stream);
}

struct sonde_error *etm_stream_fill(struct errand *errand)
{
	struct etm_stream *stream = (struct etm_stream *)errand;
	uint8_t block[BLOCK_SIZE];

	stream->next.count = stream->first_untimed = 0;
	while (stream->next.count < CHUNK_STEPS &&
	       stream->stretches_done < stream->stretches.count) {
		if (!stream->is_in_stretch)
			TRY(begin_stretch(stream));

		size_t size =
			fragment_read(fragment_of(stream), stream->position, block, sizeof block);

		stream->position += size;
		if (size)
			etm_decoder_feed(stream->decoder, block, size,
					 aux_is_framed(fragment_of(stream)->flags));
		else
			end_stretch(stream);
		TRY(TAKE(stream->view.error));
	}
	return NULL;
}
