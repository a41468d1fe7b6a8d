#include "record/source.h"

#include "kernel/sampler.h"

int source_fd(const struct source *source)
{
	return source->tracer ? -1 : sonde_sampler_fd(source->sampler);
}

void source_switch(struct source *source, bool is_on)
{
	if (source->tracer)
		tracer_switch(source->tracer, is_on);
	else if (is_on)
		sonde_sampler_enable(source->sampler);
	else
		sonde_sampler_disable(source->sampler);
	waits_set_sampling(source->waits, is_on);
}

static void copy_all(struct source *source, struct backlog *backlog, record_source *read_rings)
{
	if (source->tracer)
		tracer_collect(source->tracer, backlog);
	else
		backlog_copy(backlog, read_rings, source->sampler);
	waits_copy(source->waits);
}

void source_drain(struct source *source, struct backlog *backlog)
{
	copy_all(source, backlog, sonde_sampler_drain);
}

void source_snapshot(struct source *source, struct backlog *backlog)
{
	copy_all(source, backlog, sonde_sampler_snapshot);
}

bool source_holds_much(const struct source *source)
{
	return source->sampler && sampler_holds_much(source->sampler);
}

void source_release_space(struct source *source)
{
	if (source->sampler)
		sampler_release_space(source->sampler);
}

void source_stop(struct source *source)
{
	if (source->tracer)
		tracer_stop(source->tracer);
	else
		source_switch(source, false);
}

bool source_has_survivors(struct source *source)
{
	unsigned reasons = SONDE_WAKE_ENDED;

	if (source->tracer)
		return tracer_has_survivors(source->tracer);
	sonde_error_free(sonde_sampler_wait(source->sampler, 0, &reasons));
	return !reasons;
}

void source_close(struct source *source, struct sonde_sampler_totals *totals)
{
	if (source->tracer && totals)
		totals->count = tracer_cpu_time(source->tracer);
	if (source->tracer)
		tracer_free(TAKE(source->tracer));
	else
		sonde_sampler_close(TAKE(source->sampler), NULL, NULL, totals);
	waits_close(TAKE(source->waits));
}
