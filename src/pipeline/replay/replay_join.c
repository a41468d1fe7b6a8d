#include "pipeline/replay/replay_join.h"

#include "pipeline/replay/replay_events.h"
#include "pipeline/replay/replay_restart.h"

struct join {
	struct replay *replay;
	item_sink *sink;
	void *context;
	struct restarts restarts;
	span_list times; /* the filter's */

	const struct piece *piece;
	event_list events; /* the profile's, by the index in the piece */
};

/* Whether the first piece's features describe the raw data of this event of the profile's. */
static bool first_describes(const struct join *join, const struct catalog_event *event)
{
	const struct piece *first = join->replay->pieces->all.items;

	if (join->piece->system && join->piece->system != first->system)
		return false;
	/* The id of a probe, or of a module's tracepoint, may since have gone to another. */
	return event->attr.type != PERF_TYPE_TRACEPOINT ||
	       (event->index < first->events.events.count &&
		event->attr.config == first->events.events.items[event->index].attr.config);
}

static struct sonde_error *pass_item(void *context, const struct item *own)
{
	const struct join *join = context;
	struct item item = *own;

	if (own->event->index >= join->events.count)
		return error_new(ENOTSUP, "it has changed while it was being read");
	item.event = join->events.items[own->event->index];
	if (is_true_time(item.sample.time))
		item.sample.time += join->replay->shift;
	if (item.sample.raw.size && !join->replay->keeps_raw && !first_describes(join, item.event))
		item.sample.raw = (struct sonde_bytes){ 0 };
	return join->sink(join->context, &item);
}

static struct sonde_error *pass_record(void *context, const struct perf_event_header *record,
				       uint64_t offset)
{
	const struct join *join = context;

	return join->replay->on_read(join->context, record, offset);
}

static uint64_t own_time(const struct join *join, uint64_t time)
{
	__int128 own = (__int128)time - (int64_t)join->replay->shift;

	return (uint64_t)MIN(MAX(own, 0), UINT64_MAX);
}

static void shift_spans(const struct join *join, struct filter *filter)
{
	for (size_t i = 0; i < join->times.count; i++) {
		filter->times.items[i].start = own_time(join, join->times.items[i].start);
		filter->times.items[i].end = own_time(join, join->times.items[i].end);
	}
}

/* Clears the figures that each recording sets anew. The others count on from file to file. */
static void start_quality(struct quality *quality)
{
	quality->stack_mode = STACKS_NONE;
	quality->dropped = quality->dropped_in_sum = quality->dropped_tracking = 0;
	quality->counted = quality->sampled = quality->wall.lost = 0;
	memset(quality->cuts, 0, sizeof quality->cuts);
}

static uint64_t samples_dropped(const struct quality *quality)
{
	return quality_lost(quality) - quality->dropped_by_pmu;
}

static void add_earlier_quality(struct quality *quality, const struct quality *earlier)
{
	uint64_t dropped = samples_dropped(quality) + samples_dropped(earlier);

	quality->dropped_tracking += earlier->dropped_tracking;
	quality->dropped = quality->dropped_in_sum = dropped + quality->dropped_tracking;
	quality->sampled = earlier->sampled + (quality->counted ? quality->sampled : 0);
	quality->counted += earlier->counted;
	quality->wall.lost += earlier->wall.lost;
	quality->by_ptrace |= earlier->by_ptrace;
	quality->kernel_denied |= earlier->kernel_denied;
	quality->stack_mode = quality->stack_mode ?: earlier->stack_mode;
	for (size_t cause = 0; cause < CUT_CAUSES; cause++) {
		struct cut_tally *tally = &quality->cuts[cause];

		if (earlier->cuts[cause].count > tally->count)
			tally->example = earlier->cuts[cause].example;
		tally->count += earlier->cuts[cause].count;
	}
}

static void add_skipped(struct replay *replay, const struct replay *own)
{
	replay->skipped.unknown += own->skipped.unknown;
	replay->skipped.ownerless += own->skipped.ownerless;
	replay->skipped.malformed += own->skipped.malformed;
	replay->skipped.user_chains += own->skipped.user_chains;
	if (reader_damage(own->reader))
		pieces_note_damage(replay->pieces, own->path, reader_damage(own->reader));
}

static struct sonde_error *run_opened(struct join *join, struct replay *own)
{
	struct replay *replay = join->replay;
	struct pipeline *pipeline = replay->pipeline;
	const struct quality earlier = pipeline->quality;
	const char *kallsyms = pipeline->machine.modules.search.kallsyms;

	TRY(list_events_of(replay, join->piece, &join->events));
	TRY(restart_for(&join->restarts, pipeline, join->piece));
	TRY(replay->on_next ? replay->on_next(join->context) : NULL);
	shift_spans(join, &pipeline->filter);
	start_quality(&pipeline->quality);
	own->on_read = replay->on_read ? pass_record : NULL;
	own->pipeline = pipeline;
	replay_attach(own, replay->pieces->any_owner);

	struct sonde_error *error = replay_run(own, pass_item, join);

	own->pipeline = NULL;
	replay_attach(replay, replay->pieces->any_owner);
	pipeline->machine.modules.search.kallsyms = kallsyms;
	replay->pieces->sampled += pipeline->quality.samples > earlier.samples;
	add_earlier_quality(&pipeline->quality, &earlier);
	add_skipped(replay, own);
	return error;
}

static struct sonde_error *run_piece(struct join *join)
{
	struct pieces *pieces = join->replay->pieces;
	const char *path = join->piece->path;
	CLEANUP(replay_close) struct replay own = { 0 };
	struct sonde_error *error = replay_open_reader(&own, path, pieces->any_owner);

	if (!error) {
		join->replay->current = &own;
		error = run_opened(join, &own);
		join->replay->current = NULL;
		return error;
	}
	if (!is_dispensable(error))
		return error_wrap(error, "cannot read %s", path);
	pieces_note_damage(pieces, path, sonde_error_message(error));
	sonde_error_free(error);
	return NULL;
}

static struct sonde_error *take_spans(struct join *join, struct filter *filter)
{
	const struct pieces *pieces = join->replay->pieces;
	uint64_t first = pieces->all.items->first, last = first;

	vec_each(piece, &pieces->all)
		if (piece->first)
			last = MAX(last, piece->last + shift_of(pieces, piece));
	filter_set_duration(filter, first, last);
	vec_each(span, &filter->times)
		TRY_ALLOC(vec_push(&join->times, *span));
	return NULL;
}

static struct sonde_error *run_pieces(struct join *join)
{
	struct replay *replay = join->replay;
	uint64_t done = 0, size = 0;

	TRY(take_spans(join, &replay->pipeline->filter));
	vec_each(piece, &replay->pieces->all)
		size += piece->size;
	vec_each(piece, &replay->pieces->all) {
		join->piece = piece;
		replay->shift = shift_of(replay->pieces, piece);
		TRY(run_piece(join));
		done += piece->size;
		if (replay->show_progress)
			replay->show_progress(done, size);
	}
	return NULL;
}

struct sonde_error *join_run(struct replay *replay, item_sink *sink, void *context)
{
	struct join join = { replay, sink, context };
	struct sonde_error *error = run_pieces(&join);

	vec_free(&join.times);
	vec_free(&join.events);
	return error_first(error, buffer_check(&replay->pieces->damage));
}
