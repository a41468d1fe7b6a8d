#include "pipeline/replay/replay_feed.h"

#include "abi/deferred.h"
#include "perfdata/timeline.h"
#include "pipeline/replay/replay_symbols.h"

struct feed {
	struct replay *replay;
	struct pipeline *pipeline;
	struct timeline timeline;
	struct carried_symbols symbols;

	struct deferred deferred;
	struct buffer joined[RUNS_AHEAD + 1]; /* the records of each run, if chains are deferred */
	size_t runs;
};

static void feed_free(struct feed *feed)
{
	pipeline_stop(feed->pipeline);
	reader_before_change(feed->replay->reader, NULL, NULL);
	timeline_free(&feed->timeline);
	carried_symbols_free(&feed->symbols);
	deferred_free(&feed->deferred);
	for (size_t i = 0; i < ARRAY_SIZE(feed->joined); i++)
		buffer_free(&feed->joined[i]);
}

static struct sonde_error *expect_build_ids(struct modules *modules, struct cursor entries)
{
	while (cursor_left(&entries)) {
		struct build_id_entry entry = take_build_id_entry(&entries);

		TRY(modules_expect(modules, entry.path, &entry.id, entry.in_kernel));
	}
	return NULL;
}

/* `perf inject` puts it before the first sample that hits the file, long after its mapping. */
static struct sonde_error *add_late_build_id(struct pipeline *pipeline, struct cursor record)
{
	struct modules *modules = &pipeline->machine.modules;

	TRY(pipeline_catch_up(pipeline));
	TRY(expect_build_ids(modules, record));

	struct build_id_entry entry = take_build_id_entry(&record);

	vec_each(known, &modules->all) {
		struct module *module = *known;

		if (!module_build_id(module)->size && equal(module->path, entry.path))
			module->found_build_id = entry.id;
	}
	return NULL;
}

static struct sonde_error *add_in_order(struct feed *feed, const struct perf_event_header *record)
{
	if (feed->replay->trace.decoder)
		TRY(trace_follow(&feed->replay->trace, record));
	TRY(pipeline_add_in_order(feed->pipeline, record));
	return carried_symbols_follow(&feed->symbols, feed->pipeline, record);
}

static struct sonde_error *add_deferrable(struct feed *feed, const struct perf_event_header *record,
					  struct buffer *joined)
{
	const struct catalog *catalog = feed->pipeline->catalog;
	const struct catalog_event *event = catalog_owner(catalog, record);

	if (event && record_is_whole(&event->attr, record))
		return deferred_add(&feed->deferred, catalog, record, joined);
	feed->replay->skipped.malformed++;
	return NULL;
}

static struct sonde_error *add_joined(struct feed *feed, struct run run, bool is_last)
{
	struct buffer *joined = &feed->joined[feed->runs % ARRAY_SIZE(feed->joined)];

	joined->size = 0;
	for (size_t i = 0; i < run.count; i++)
		TRY(add_deferrable(feed, run.items[i].record, joined));
	if (is_last)
		TRY(deferred_flush(&feed->deferred, joined));
	feed->replay->skipped.user_chains = feed->deferred.lost;
	for (size_t at = 0; at < joined->size;) {
		const struct perf_event_header *record = (const void *)(joined->data + at);

		TRY(add_in_order(feed, record));
		at += align8(record->size);
	}
	return NULL;
}

static void show_progress(const struct replay *replay)
{
	uint64_t done, size;

	reader_progress(replay->reader, &done, &size);
	if (replay->show_progress)
		replay->show_progress(size ? MIN(done, size - 1) : done, size);
}

static struct sonde_error *pass_on(struct feed *feed, struct run run)
{
	if (defers_chains(feed->pipeline->catalog))
		TRY(add_joined(feed, run, false));
	else
		for (size_t i = 0; i < run.count; i++)
			TRY(add_in_order(feed, run.items[i].record));
	TRY(pipeline_run(feed->pipeline));
	feed->runs++;
	timeline_recycle(&feed->timeline, RUNS_AHEAD);
	show_progress(feed->replay);
	return NULL;
}

static struct sonde_error *release(struct feed *feed)
{
	struct run run;

	TRY(timeline_release(&feed->timeline));
	while ((run = timeline_take(&feed->timeline)).count)
		TRY(pass_on(feed, run));
	return NULL;
}

static struct sonde_error *catch_up(struct feed *feed)
{
	TRY(release(feed));
	TRY(pipeline_catch_up(feed->pipeline));
	timeline_recycle(&feed->timeline, 0);
	return NULL;
}

static struct sonde_error *add_trace(struct feed *feed, const struct perf_event_header *record)
{
	struct trace *trace = &feed->replay->trace;

	if (!trace->decoder) {
		feed->replay->skipped.trace = true;
		return NULL;
	}
	TRY(trace_add(trace, record));
	if (trace->is_timed && !trace_is_overfull(trace)) {
		timeline_add_weight(&feed->timeline, auxtrace_of(record).size);
		return timeline_is_due(&feed->timeline) ? release(feed) : NULL;
	}
	TRY(release(feed));
	TRY(trace_flush(trace));
	show_progress(feed->replay);
	return pipeline_run(feed->pipeline);
}

/* One that lacks fields costs names or counts, and no samples. */
static struct sonde_error *add_note(struct feed *feed, const struct perf_event_header *record)
{
	struct sonde_error *error = pipeline_add(feed->pipeline, record);

	if (!error || sonde_error_code(error) != EBADMSG)
		return error;
	sonde_error_free(error);
	feed->replay->skipped.malformed++;
	return NULL;
}

static struct sonde_error *add_user_record(struct feed *feed,
					   const struct perf_event_header *record)
{
	if (record->type == RECORD_AUXTRACE)
		return add_trace(feed, record);
	if (record->type == RECORD_AUXTRACE_INFO)
		return replay_add_trace_events(feed->replay);
	if (record->type == RECORD_BUILD_ID)
		return add_late_build_id(feed->pipeline, cursor_over(record, record->size));
	return add_note(feed, record);
}

static struct sonde_error *add_record(struct feed *feed, const struct perf_event_header *record)
{
	struct replay *replay = feed->replay;
	const struct catalog_event *event = catalog_owner(feed->pipeline->catalog, record);

	if (replay->on_read)
		TRY(replay->on_read(feed->pipeline->sink_context, record,
				    reader_record_offset(replay->reader)));
	if (!is_known_record(record->type))
		replay->skipped.unknown++;
	else if (record->type >= RECORD_FIRST_USER_TYPE)
		return add_user_record(feed, record);
	else if (!event)
		replay->skipped.ownerless++;
	else if (record->type != PERF_RECORD_SAMPLE && !record_is_whole(&event->attr, record))
		replay->skipped.malformed++; /* samples are judged where they are decoded anyway */
	else
		TRY(timeline_add(&feed->timeline, record));
	return timeline_is_due(&feed->timeline) ? release(feed) : NULL;
}

/* Whoever reads our output should see all that can be shown, before we wait for more. */
static struct sonde_error *next_record(struct feed *feed, const struct perf_event_header **record)
{
	struct replay *replay = feed->replay;

	TRY(reader_next_if_ready(replay->reader, record));
	if (*record || reader_has_ended(replay->reader))
		return NULL;
	TRY(catch_up(feed));
	if (replay->on_wait)
		TRY(replay->on_wait(feed->pipeline->sink_context));
	return reader_next(replay->reader, record);
}

static struct sonde_error *feed_all(struct feed *feed)
{
	const struct features *features = reader_features(feed->replay->reader);
	const struct perf_event_header *record;

	TRY(expect_build_ids(&feed->pipeline->machine.modules,
			     feature_body(features, FEATURE_BUILD_ID)));
	TRY(carried_symbols_init(&feed->symbols, features));
	for (;;) {
		TRY(next_record(feed, &record));
		if (!record)
			break;
		TRY(add_record(feed, record));
	}
	TRY(release(feed));
	TRY(add_joined(feed, (struct run){ 0 }, true));
	feed->replay->trace.path = feed->replay->path;
	TRY(trace_finish(&feed->replay->trace));
	return pipeline_finish(feed->pipeline);
}

static struct sonde_error *before_change(void *pipeline)
{
	return pipeline_catch_up(pipeline);
}

struct sonde_error *replay_feed(struct replay *replay)
{
	struct pipeline *pipeline = replay->pipeline;
	CLEANUP(feed_free)
	struct feed feed = { replay, pipeline, { replay->reader, pipeline->threads } };
	uint64_t done, size;

	reader_before_change(replay->reader, before_change, pipeline);

	struct sonde_error *error = feed_all(&feed);

	replay->skipped.malformed += pipeline->malformed;
	pipeline->malformed = 0;
	reader_progress(replay->reader, &done, &size);
	if (replay->show_progress)
		replay->show_progress(size ?: done, size ?: done);
	return error;
}
