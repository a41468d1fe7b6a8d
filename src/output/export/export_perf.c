/*
 * A perf.data that any reader takes: plain, finished, in time order, and unwound. The recorder's
 * store cannot write it, as that asks the running system for what a recording lacks.
 */
#include "abi/deferred.h"
#include "abi/growth.h"
#include "output/export/export.h"
#include "output/export/export_counts.h"
#include "output/export/export_perf_header.h"
#include "output/export/export_perf_notes.h"
#include "perfdata/writer.h"
#include "record/stored_chain.h"

enum {
	ROUND_SIZE = KiB(256),
	TRACE_PER_DROP = MiB(8),
};

struct exporter {
	struct replay *replay;
	struct export_header header;
	bool unwinds, is_filtered;
	bool has_trace; /* its place among the records tells its time, so they keep their order */

	pthread_mutex_t lock; /* of the rest: records are read on one thread, and sunk on another */
	struct writer *writer;
	struct buffer out;
	stored_chain chain;
	struct kept_counts counts;
	struct export_notes notes;
	struct table pids_with_cut;
	bool has_notes, has_samples;
	size_t round_size, trace_size;
	const struct perf_event_header *last_sample;
	uint64_t first_time, last_time;
};

static void exporter_free(struct exporter *exporter)
{
	writer_free(exporter->writer);
	export_header_free(&exporter->header);
	buffer_free(&exporter->out);
	vec_free(&exporter->chain);
	kept_counts_free(&exporter->counts);
	export_notes_free(&exporter->notes);
	table_free(&exporter->pids_with_cut);
}

static struct sonde_error *write_out(struct exporter *exporter)
{
	size_t size = exporter->out.size;

	exporter->out.size = 0;
	TRY(buffer_check(&exporter->out));
	if (size)
		TRY(writer_put_plain(exporter->writer, exporter->out.data, size));
	exporter->round_size += size;
	if (exporter->has_trace || exporter->round_size < ROUND_SIZE)
		return NULL;
	exporter->round_size = 0;
	return writer_flush(exporter->writer);
}

static struct sonde_error *need_cut_mapping(struct exporter *exporter,
					    const struct perf_event_attr *attr,
					    const struct sonde_sample *sample)
{
	struct table_slot *slot = table_insert(&exporter->pids_with_cut, (uint32_t)sample->pid);
	struct mmap_record cut = cut_mapping(sample->pid, sample->tid);

	TRY_ALLOC(slot);
	if (!slot->number++)
		mmap_encode(&exporter->out, &cut, attr, sample);
	return NULL;
}

static struct sonde_error *write_sample(struct exporter *exporter,
					const struct catalog_event *event,
					const struct perf_event_header *record,
					struct sonde_sample *sample, const struct item *item)
{
	const struct perf_event_attr *attr =
		&exporter->header.catalog.events.items[event->index].attr;
	bool is_recounted = exporter->is_filtered && reads_counters(attr, sample);
	struct buffer *out = is_recounted ? &exporter->counts.sample : &exporter->out;

	kept_counts_release(&exporter->counts, &exporter->out);
	/* Unless notes are being read, the namer changes only while the sink rests. */
	if (item && !exporter->has_notes && !exporter->has_trace)
		TRY(note_new_functions(&exporter->out, &exporter->notes,
				       &exporter->replay->pipeline->namer));
	if (item && exporter->unwinds && has_stacks(attr)) {
		if (item->end.cut)
			TRY(need_cut_mapping(exporter, attr, sample));
		TRY(stored_chain_set(&exporter->chain, item));
		sample->chain = exporter->chain.items;
		sample->chain_length = exporter->chain.count;
	}
	if (event->attr.sample_type & PRIVATE_FIELDS || exporter->unwinds)
		sample_encode(out, record->misc, attr, sample);
	else
		put_bytes(out, record, record->size);
	exporter->has_samples = true;
	exporter->last_sample = reads_counters(attr, sample) ? record : NULL;
	exporter->first_time = MIN(exporter->first_time ?: UINT64_MAX, sample->time);
	exporter->last_time = MAX(exporter->last_time, sample->time);
	return NULL;
}

/* `item` is NULL for one that has not been through the pipeline. */
static struct sonde_error *put_sample(struct exporter *exporter,
				      const struct perf_event_header *record,
				      const struct item *item)
{
	const struct catalog_event *event =
		catalog_owner(exporter->replay->pipeline->catalog, record);
	struct sonde_sample sample;

	/* An item's own has what was made of counters and registers. */
	if (!event || !sample_decode(&event->attr, record, &sample))
		return NULL;
	if (event->index >= exporter->header.catalog.events.count)
		return error_new(ENOTSUP, "it describes the event %s too late", event->name);
	/* It comes once for each counter that it reads. */
	if (!item || record != exporter->last_sample || sample.time != exporter->last_time)
		TRY(write_sample(exporter, event, record, &sample, item));
	if (!item || !exporter->counts.sample.size)
		return NULL;
	return kept_counts_add(&exporter->counts, exporter->replay->pipeline->catalog,
			       &exporter->header.catalog.events.items[event->index].attr, item);
}

static struct sonde_error *put_item(struct exporter *exporter, const struct item *item)
{
	const struct perf_event_header *record = item->record;

	if (is_sample(item)) {
		bool was_written = exporter->has_trace && !exporter->unwinds;

		return was_written || is_filtered_out(item) ? NULL
							    : put_sample(exporter, record, item);
	}
	kept_counts_release(&exporter->counts, &exporter->out);
	if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_EXIT)
		table_remove(&exporter->pids_with_cut, (uint32_t)item->sample.pid);
	if (!exporter->has_trace && record->type != RECORD_DEFERRED_CHAIN)
		put_bytes(&exporter->out, record, record->size);
	return NULL;
}

static struct sonde_error *put_trace(struct exporter *exporter,
				     const struct perf_event_header *record)
{
	struct reader *reader = exporter->replay->reader;
	struct cursor trace = reader_trace(reader);
	uint64_t size = cursor_left(&trace);
	AUTO_BUFFER struct buffer copy = { 0 };

	if (reader_is_pipe(reader) && !is_decodable(reader_description(reader)->trace_type))
		return error_new(ENOTSUP, "its trace cannot be exported from a pipe; "
					  "save it in a file first");
	if (record->size < sizeof *record + sizeof size)
		return NULL;
	size = size == auxtrace_of(record).size ? size : size / 8 * 8; /* the file may be cut */
	put_bytes(&copy, record, sizeof *record);
	put_u64(&copy, size);
	put_bytes(&copy, (const char *)record + copy.size, record->size - copy.size);
	TRY(buffer_check(&copy));
	TRY(writer_start_trace(exporter->writer, (const void *)copy.data));
	for (size_t piece; (piece = MIN(size, ROUND_SIZE)); size -= piece) {
		TRY(writer_put_plain(exporter->writer, take_bytes(&trace, piece), piece));
		exporter->trace_size += piece;
		if (exporter->trace_size >= TRACE_PER_DROP) {
			reader_drop_pages(reader);
			exporter->trace_size = 0;
		}
	}
	return NULL;
}

/* Whether it is copied as soon as it is read. */
static bool keeps_place(const struct exporter *exporter, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_FINISHED_ROUND)
		return exporter->has_trace && !exporter->unwinds; /* else samples come late */
	if (record->type == RECORD_EVENT_UPDATE)
		return take_u64(&body) != EVENT_UPDATE_NAME;
	if (record->type < RECORD_FIRST_USER_TYPE)
		return exporter->has_trace && is_known_record(record->type);
	return record->type <= RECORD_LAST_OF_PERF && !record_describes_file(record);
}

static struct sonde_error *put_read(struct exporter *exporter,
				    const struct perf_event_header *record)
{
	exporter->has_notes |= record->type == RECORD_NOTE;
	if (record->type == RECORD_AUXTRACE)
		return put_trace(exporter, record);
	if (!keeps_place(exporter, record))
		return NULL;
	if (record->type == PERF_RECORD_SAMPLE)
		return exporter->unwinds ? NULL : put_sample(exporter, record, NULL);
	put_bytes(&exporter->out, record, record->size);
	return NULL;
}

static struct sonde_error *on_item(void *context, const struct item *item)
{
	struct exporter *exporter = context;

	pthread_mutex_lock(&exporter->lock);

	struct sonde_error *error = put_item(exporter, item) ?: write_out(exporter);

	pthread_mutex_unlock(&exporter->lock);
	return error;
}

static struct sonde_error *on_read(void *context, const struct perf_event_header *record,
				   uint64_t offset)
{
	struct exporter *exporter = context;

	(void)offset;
	if (record->type < RECORD_FIRST_USER_TYPE && !exporter->has_trace)
		return NULL;
	pthread_mutex_lock(&exporter->lock);

	struct sonde_error *error = put_read(exporter, record) ?: write_out(exporter);

	pthread_mutex_unlock(&exporter->lock);
	return error;
}

/* After two rounds, no reader holds back a sample that the next one's mappings could affect. */
static struct sonde_error *on_next(void *context)
{
	static const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof round };
	struct exporter *exporter = context;

	kept_counts_release(&exporter->counts, &exporter->out);
	put_bytes(&exporter->out, &round, sizeof round);
	put_bytes(&exporter->out, &round, sizeof round);
	return write_out(exporter);
}

static bool has_filter(const struct filter *filter)
{
	return filter->times.count || filter->has_cpus || filter->pids.count ||
	       filter->tids.count || filter->comms.count || filter_has_code(filter);
}

static struct sonde_error *check_input(const struct exporter *exporter)
{
	const struct replay *replay = exporter->replay;

	if (!replay->pipeline->catalog->events.count)
		return error_new(EBADMSG, "%s describes no events", replay->path);
	if (exporter->has_trace && exporter->is_filtered)
		return error_new(ENOTSUP,
				 "%s has a hardware trace, which is exported whole; "
				 "give the filters to the command that reads the export",
				 replay->path);
	if (exporter->unwinds && !arch_by_name(replay_arch(replay)))
		return error_new(ENOTSUP,
				 "%s has stacks of the architecture '%s', "
				 "which sonde cannot unwind",
				 replay->path, replay_arch(replay));
	return NULL;
}

static struct sonde_error *start(struct exporter *exporter, const struct export_job *job)
{
	struct pipeline *pipeline = exporter->replay->pipeline;
	struct quality quality = { 0 };

	TRY(check_input(exporter));
	TRY(export_header_init(&exporter->header, exporter->replay, exporter->has_trace));
	vec_each(event, &pipeline->catalog->events)
		if (quality.stack_mode != STACKS_UNWOUND)
			quality_set_stacks(&quality, &event->attr);
	TRY(writer_new(&(struct writer_options){ job->fd, !job->can_seek },
		       &exporter->header.catalog, &exporter->header.features, &exporter->writer));
	if (exporter->unwinds)
		note_put_start(&exporter->out, &quality);
	if (catalog_samples(pipeline->catalog, PERF_SAMPLE_BRANCH_STACK))
		pipeline->wants |= WANT_BRANCHES;
	return write_out(exporter);
}

static struct sonde_error *finish(struct exporter *exporter)
{
	const struct quality *quality = &exporter->replay->pipeline->quality;

	kept_counts_release(&exporter->counts, &exporter->out);
	if (exporter->unwinds)
		note_put_quality(&exporter->out, quality);
	else if (exporter->replay->pieces && exporter->has_notes)
		TRY(note_joined_quality(&exporter->out, &exporter->notes, quality));
	TRY(write_out(exporter));
	export_header_finish(&exporter->header, exporter->replay, exporter->first_time,
			     exporter->last_time);
	return writer_finish(exporter->writer);
}

struct sonde_error *export_perf(const struct export_job *job)
{
	struct replay *replay = job->replay;
	CLEANUP(exporter_free)
	struct exporter exporter = {
		.replay = replay,
		.unwinds = catalog_samples(replay->pipeline->catalog, PERF_SAMPLE_STACK_USER),
		.is_filtered = has_filter(&replay->pipeline->filter),
		.has_trace = reader_description(replay->reader)->trace_type,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	replay->itrace.is_off = true;
	replay->on_read = on_read;
	replay->on_next = on_next;
	TRY(start(&exporter, job));
	TRY(replay_run(replay, on_item, &exporter));
	replay->skipped.trace = false;
	if (!exporter.has_samples && !exporter.has_trace)
		put_text(job->note, EMPTY_EXPORT);
	return finish(&exporter);
}
