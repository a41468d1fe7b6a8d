#include "output/dump/stats.h"

#include <inttypes.h>

#include "abi/growth.h"
#include "output/dump/dump.h"
#include "output/record_text.h"
#include "output/text.h"

static struct sonde_error *count_for(struct stats *stats, const struct catalog_event *event,
				     uint64_t samples, uint64_t lost)
{
	while (stats->events.count <= event->index)
		TRY_ALLOC(vec_push(&stats->events, (struct event_stats){ 0 }));
	stats->events.items[event->index].samples += samples;
	stats->events.items[event->index].lost += lost;
	return NULL;
}

static struct sonde_error *count_counters(struct stats *stats, const struct perf_event_attr *attr,
					  const struct sonde_sample *sample, size_t *samples)
{
	struct growth growth;

	for (size_t i = 0; i < counters_count(attr->read_format, sample->counters); i++) {
		TRY(counter_growth(&stats->last_counts, reader_catalog(stats->replay->reader), attr,
				   sample, i, &growth));
		if (growth.event) {
			TRY(count_for(stats, growth.event, 1, 0));
			++*samples;
		}
	}
	return NULL;
}

struct sonde_error *stats_add(struct stats *stats, const struct perf_event_header *record,
			      size_t *samples)
{
	struct sonde_sample sample;

	*samples = 0;
	if (record->type == RECORD_NOTE) /* as perf, which neither counts nor dumps them */
		return NULL;
	stats->total++;
	stats->by_type[record_name(record->type) ? record->type : 0]++;
	if (record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_LOST_SAMPLES)
		return NULL;

	const struct catalog_event *event =
		catalog_by_record(reader_catalog(stats->replay->reader), record);

	if (!event)
		return NULL;
	if (record->type == PERF_RECORD_LOST_SAMPLES)
		return count_for(stats, event, 0, lost_count(record));
	if (event->attr.sample_type & PERF_SAMPLE_READ &&
	    sample_decode(&event->attr, record, &sample) && reads_counters(&event->attr, &sample))
		return count_counters(stats, &event->attr, &sample, samples);
	*samples = 1;
	return count_for(stats, event, 1, 0);
}

/* With its share, unless `total` is 0. */
static void put_line(struct buffer *out, const char *name, uint64_t count, uint64_t total)
{
	if (!count)
		return;
	put_format(out, "%20s events: %10" PRIu64, name, count);
	if (total)
		put_format(out, "  (%4.1f%%)", percent(count, total));
	put_char(out, '\n');
}

void put_stats(struct buffer *out, const struct stats *stats, bool shows_lost)
{
	const struct reader *reader = stats->replay->reader;
	const struct catalog *catalog = reader_catalog(reader);
	uint64_t total = stats->total + reader_unpacked(reader, RECORD_COMPRESSED) +
			 reader_unpacked(reader, RECORD_COMPRESSED2);

	put_text(out, "\nAggregated stats:");
	if (stats->by_type[RECORD_AUXTRACE_INFO])
		put_text(out, " (excludes AUX area (e.g. instruction trace) decoded / "
			      "synthesized events)");
	put_char(out, '\n');
	put_line(out, "TOTAL", total, 0);
	for (uint32_t type = 1; type < COUNTED_TYPES; type++)
		put_line(out, record_name(type),
			 stats->by_type[type] + reader_unpacked(reader, type), total);
	put_line(out, "UNKNOWN", stats->by_type[0], total);
	for (size_t i = 0; i < stats->events.count; i++) {
		uint64_t samples = stats->events.items[i].samples;
		uint64_t lost = shows_lost ? stats->events.items[i].lost : 0;

		if (!samples && !lost)
			continue;
		put_printable(out, catalog->events.items[i].name);
		put_text(out, " stats:\n");
		put_line(out, "SAMPLE", samples, 0);
		put_line(out, "LOST_SAMPLES", lost, 0);
	}
}

void stats_free(struct stats *stats)
{
	vec_free(&stats->events);
	table_free(&stats->last_counts);
}

/* Counting needs neither time order nor processes, so it goes past the pipeline. */
struct sonde_error *print_stats(struct replay *replay)
{
	CLEANUP(stats_free) struct stats stats = { replay };
	AUTO_BUFFER struct buffer out = { 0 };
	const struct perf_event_header *record;
	size_t samples;

	for (;;) {
		TRY(reader_next(replay->reader, &record));
		if (!record)
			break;
		TRY(stats_add(&stats, record, &samples));
		reader_recycle_all(replay->reader);
	}
	put_stats(&out, &stats, true);
	return print_buffer(&out);
}
