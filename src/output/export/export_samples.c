#include "output/export/export_samples.h"

#include "base/file.h"
#include "output/gzip.h"
#include "output/text.h"
#include "perfdata/clock_data.h"

enum {
	FASTEST_GZIP = 1,
};

/* The name may leave out the event's terms and modifiers. */
static bool is_asked_for(const struct export_job *job, const struct catalog_event *event)
{
	const char *name = job->options.event;

	return !name || (starts_with(event->name, name) && strchr(":/", event->name[strlen(name)]));
}

static struct sonde_error *take_item(void *context, const struct item *item)
{
	struct export_samples *samples = context;

	if (!is_sample(item) || is_filtered_out(item) || !is_asked_for(samples->job, item->event))
		return NULL;
	while (samples->spans.count <= item->event->index)
		TRY_ALLOC(vec_push(&samples->spans, (struct export_span){ .first = UINT64_MAX }));

	struct export_span *span = &samples->spans.items[item->event->index];

	span->samples++;
	if (item->sample.time || !is_wait(item->leaf.site->function))
		span->first = MIN(span->first, wall_start_of(item));
	span->last = MAX(span->last, item->sample.time);
	return samples->sink(samples->sink_context, item);
}

static bool is_sampled(const struct export_samples *samples, const struct catalog_event *event)
{
	return event->index < samples->spans.count && samples->spans.items[event->index].samples;
}

/* Higher is better, and 0 is out of the question. */
static int fitness(const struct export_samples *samples, const struct catalog_event *event)
{
	const char *name = samples->job->options.event;

	if (!is_asked_for(samples->job, event))
		return 0;
	if (samples->job->options.weight == WEIGH_WALL && !name && !counts_time(event))
		return 0;
	return 1 + is_sampled(samples, event) +
	       2 * (name ? equal(name, event->name) : is_wall_clock(event));
}

static struct sonde_error *choose_event(struct export_samples *samples)
{
	const struct export_job *job = samples->job;
	AUTO_BUFFER struct buffer names = { 0 };
	size_t rivals = 0;
	int best = 0;

	vec_each(event, &job->replay->pipeline->catalog->events) {
		put_text(&names, names.size ? ", " : "");
		put_printable(&names, event->name);
		rivals += is_sampled(samples, event);
		if (fitness(samples, event) > best) {
			best = fitness(samples, event);
			samples->event = event;
		}
	}
	if (!best)
		return job->options.event
			       ? error_new(EINVAL, "no event is called '%s'; there are: %s",
					   job->options.event, buffer_text(&names))
			       : error_new(EINVAL, "the recording has no events");
	if (job->options.weight == WEIGH_WALL && !counts_time(samples->event))
		return error_new(EINVAL, "--weight wall needs time, which %s does not count",
				 samples->event->name);
	samples->weighing = job->options.weight;
	if (!samples->weighing && is_wall_clock(samples->event))
		samples->weighing = WEIGH_WALL;
	if (!is_sampled(samples, samples->event)) {
		put_text(job->note, EMPTY_EXPORT);
		return NULL;
	}
	samples->span = samples->spans.items[samples->event->index];
	samples->span.first = MIN(samples->span.first, samples->span.last);
	if (rivals > 1 && !equal(job->options.event ?: "", samples->event->name))
		put_format(job->note, "only %s is exported; -e chooses among %s",
			   label_of_event(&samples->labels, samples->event).text,
			   buffer_text(&names));
	return NULL;
}

struct sonde_error *export_samples_read(struct export_samples *samples, unsigned wants)
{
	const struct export_job *job = samples->job;

	samples->labels.keeps_mangled = job->options.keeps_mangled;
	job->replay->pipeline->wants =
		wants | WANT_NAMES | WANT_STACKS | (job->options.omits_inlines ? 0 : WANT_INLINES);
	TRY(wall_clock_run(job->replay, take_item, samples));
	return choose_event(samples);
}

void export_samples_free(struct export_samples *samples)
{
	labels_free(&samples->labels);
	vec_free(&samples->spans);
}

uint64_t export_wall_time(const struct export_samples *samples)
{
	const struct features *features = reader_features(samples->job->replay->reader);
	uint64_t first = samples->span.first, offset;

	return first && read_wall_offset(features, &offset) ? first + offset : 0;
}

struct sonde_error *export_write(const struct export_job *job, struct buffer *bytes)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	const struct buffer *out = job->is_gzipped ? &packed : bytes;

	TRY(buffer_check(bytes));
	if (job->is_gzipped)
		TRY(put_gzip(&packed, bytes, FASTEST_GZIP));
	if (!file_write(job->fd, out->data, out->size))
		return error_errno("cannot write the export");
	bytes->size = 0;
	return NULL;
}
