#include "pipeline/replay_join.h"

#include "pipeline/replay_restart.h"

typedef VEC(const struct catalog_event *) event_list;

struct join {
	struct replay *replay;
	item_sink *sink;
	void *context;
	struct restarts restarts;
	span_list times; /* the filter's */

	const struct piece *piece;
	uint64_t shift;
	event_list events; /* the profile's, by the index in the piece */
};

/* 0 if they are others. Names of the generic events differ in what recorders chose to add. */
static int likeness(const struct catalog_event *a, const struct catalog_event *b)
{
	const struct perf_event_attr *left = &a->attr, *right = &b->attr;

	if (equal(a->name, b->name))
		return 2;
	return (left->type == PERF_TYPE_HARDWARE || is_clock(left)) && left->type == right->type &&
	       left->config == right->config && left->exclude_user == right->exclude_user &&
	       left->exclude_kernel == right->exclude_kernel;
}

/* Two events of one recording are never taken for one. NULL if there is no match. */
static struct catalog_event *find_match(const struct catalog *catalog,
					const struct catalog_event *event, struct table *taken)
{
	struct catalog_event *best = NULL;

	vec_each(other, &catalog->events)
		if (!table_find(taken, other->index) &&
		    likeness(other, event) > (best ? likeness(best, event) : 0))
			best = other;
	return best;
}

/* `matches` takes indexes, as events move. */
static struct sonde_error *match_events(struct replay *replay, const struct piece *piece,
					struct table *matches)
{
	const struct catalog *catalog = reader_catalog(replay->reader);

	vec_each(event, &piece->events.events) {
		struct catalog_event *match = find_match(catalog, event, matches);

		if (!match) {
			TRY(reader_add_event(replay->reader, &event->attr, event->name, 0));
			match = &catalog->events.items[catalog->events.count - 1];
		}
		if (has_stacks(&event->attr) && !has_stacks(&match->attr))
			match->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;

		struct table_slot *slot = table_insert(matches, match->index);

		TRY_ALLOC(slot);
		slot->number = event->index;
	}
	return NULL;
}

struct sonde_error *join_events(struct replay *replay)
{
	vec_each(piece, &replay->pieces->all) {
		CLEANUP(table_free) struct table matches = { 0 };

		TRY(match_events(replay, piece, &matches));
	}
	return NULL;
}

/* A sink reads a sample's registers and counters by its event's attr. */
static struct sonde_error *find_variant(struct pieces *pieces, const struct perf_event_attr *attr,
					const struct catalog_event **event)
{
	struct catalog_event *new;

	if (!memcmp(&(*event)->attr, attr, sizeof *attr))
		return NULL;
	vec_each(variant, &pieces->variants) {
		if ((*variant)->index == (*event)->index &&
		    !memcmp(&(*variant)->attr, attr, sizeof *attr)) {
			*event = *variant;
			return NULL;
		}
	}
	TRY_ALLOC(vec_reserve(&pieces->variants, 1) && (new = malloc(sizeof *new)));
	*new = **event;
	new->attr = *attr;
	*event = pieces->variants.items[pieces->variants.count++] = new;
	return NULL;
}

static struct sonde_error *list_events(struct join *join)
{
	const struct catalog *own = &join->piece->events;
	const struct catalog *all = reader_catalog(join->replay->reader);
	CLEANUP(table_free) struct table matches = { 0 };

	TRY(match_events(join->replay, join->piece, &matches));
	join->events.count = 0;
	TRY_ALLOC(vec_reserve(&join->events, own->events.count));
	join->events.count = own->events.count;
	table_each(match, &matches) {
		join->events.items[match->number] = &all->events.items[match->key];
		TRY(find_variant(join->replay->pieces, &own->events.items[match->number].attr,
				 &join->events.items[match->number]));
	}
	return NULL;
}

static struct sonde_error *pass_item(void *context, const struct item *own)
{
	const struct join *join = context;
	const struct piece *piece = join->piece, *first = join->replay->pieces->all.items;
	struct item item = *own;

	if (own->event->index >= join->events.count)
		return error_new(ENOTSUP, "it has changed while it was being read");
	item.event = join->events.items[own->event->index];
	if (is_true_time(item.sample.time))
		item.sample.time += join->shift;
	if (piece->system &&
	    piece->system != first->system) /* sinks know only the first's layouts */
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
	__int128 own = (__int128)time - (int64_t)join->shift;

	return (uint64_t)MIN(MAX(own, 0), UINT64_MAX);
}

static void shift_spans(const struct join *join, struct filter *filter)
{
	for (size_t i = 0; i < join->times.count; i++) {
		filter->times.items[i].start = own_time(join, join->times.items[i].start);
		filter->times.items[i].end = own_time(join, join->times.items[i].end);
	}
}

/* Clears what a recording states, and does not count up. */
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

static void add_gaps(struct replay *replay, const struct replay *own)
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

	TRY(list_events(join));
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
	add_gaps(replay, own);
	return error;
}

static struct sonde_error *run_piece(struct join *join)
{
	struct pieces *pieces = join->replay->pieces;
	const char *path = join->piece->path;
	CLEANUP(replay_close) struct replay own = { 0 };
	struct sonde_error *error = replay_open_reader(&own, path, pieces->any_owner);

	if (!error)
		return run_opened(join, &own);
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
	const struct replay *replay = join->replay;
	uint64_t done = 0, size = 0;

	TRY(take_spans(join, &replay->pipeline->filter));
	vec_each(piece, &replay->pieces->all)
		size += piece->size;
	vec_each(piece, &replay->pieces->all) {
		join->piece = piece;
		join->shift = shift_of(replay->pieces, piece);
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
