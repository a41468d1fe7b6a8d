#include "analysis/exceptions.h"

#include "analysis/exception_pairs.h"

struct exception_search {
	unsigned kinds;
	struct filter moments; /* the times and CPUs of the pipeline's filter */
	uint64_t taken;
	struct pairer pairer;
};

static void search_free(struct exception_search *search)
{
	filter_free(&search->moments);
	pairer_free(&search->pairer);
}

const char *resumption_name(enum resumption resumption)
{
	static const char *const names[RESUMPTIONS] = { "same", "next", "elsewhere", "unknown" };

	return names[resumption];
}

static bool is_wanted(const struct exception_search *search, const struct item *item)
{
	return (!search->kinds || search->kinds & BIT(item->traced.facts.exception)) &&
	       !is_filtered_out(item) && filter_takes_moment(&search->moments, &item->sample);
}

static struct sonde_error *enter(struct exception_search *search, const struct item *item)
{
	const struct sonde_sample *sample = &item->sample;
	struct occurrence occurrence = {
		.from = sample->ip,
		.time = item->event->attr.sample_type & PERF_SAMPLE_TIME ? sample->time : 0,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = (int32_t)sample->cpu,
		.kind = item->traced.facts.exception,
		.resumption = RESUMES_UNKNOWN,
		.level = item->traced.facts.level,
	};

	if (is_wanted(search, item)) {
		occurrence.number = search->taken++;
		occurrence.site = item->leaf.site;
		memcpy(occurrence.comm, item->comm, sizeof occurrence.comm);
	}
	return pairer_enter(&search->pairer, item, &occurrence);
}

static struct sonde_error *follow(void *context, const struct item *item)
{
	struct exception_search *search = context;

	if (!is_gap(item) && !item->branch_flags)
		return NULL;
	TRY(pairer_follow(&search->pairer, item));
	return item->traced.facts.exception ? enter(search, item) : NULL;
}

/* The pipeline would drop the returns that lie outside these, so we apply them ourselves. */
static struct sonde_error *take_moments(struct filter *moments, struct pipeline *pipeline)
{
	struct filter *filter = &pipeline->filter;

	vec_each(span, &filter->times)
		if (span->is_share)
			return error_new(ENOTSUP,
					 "--time cannot take percentages of a hardware trace");
	moments->times = filter->times;
	moments->cpus = filter->cpus;
	moments->has_cpus = filter->has_cpus;
	memset(&filter->times, 0, sizeof filter->times);
	memset(&filter->cpus, 0, sizeof filter->cpus);
	filter->has_cpus = false;
	return NULL;
}

static struct sonde_error *need_trace(const struct replay *replay, const struct filter *moments)
{
	if (reader_description(replay->reader)->trace_type != TRACE_CORESIGHT)
		return error_new(
			ENODATA,
			"%s has no CoreSight trace; make one with sonde record -e cs_etm//",
			replay->path);
	if (moments->times.count && !catalog_samples(replay->pipeline->catalog, PERF_SAMPLE_TIME))
		return error_new(ENOTSUP, "--time needs a trace that has times");
	return NULL;
}

static bool leaves_out_kernel(const struct catalog *catalog)
{
	vec_each(event, &catalog->events)
		if (event->attr.type >= PERF_TYPE_MAX && event->attr.exclude_kernel)
			return true;
	return false;
}

struct sonde_error *find_exceptions(struct replay *replay, unsigned kinds, occurrence_sink *sink,
				    void *context)
{
	CLEANUP(search_free)
	struct exception_search search = { kinds, .pairer = { sink, context } };

	/* Without the kernel's returns, the branches that start the trace again must stand in. */
	replay->itrace.kinds = ITRACE_EXCEPTIONS |
			       (leaves_out_kernel(replay->pipeline->catalog) ? ITRACE_BRANCHES : 0);
	replay->itrace.is_given = true;
	replay->pipeline->wants = WANT_NAMES | WANT_LINES;
	TRY(take_moments(&search.moments, replay->pipeline));
	TRY(replay_run(replay, follow, &search));
	TRY(need_trace(replay, &search.moments));
	return pairer_finish(&search.pairer);
}
