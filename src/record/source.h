/*
 * Where a recording's records come from: perf_event's rings, or where that is refused, a tracer.
 * Both fill the backlog with records in the kernel's form.
 */
#pragma once

#include "record/ptrace/ptrace_tracer.h"
#include "record/waits/waits.h"

/* It has a sampler or a tracer. All zeroes can be closed. */
struct source {
	struct sonde_sampler *sampler;
	struct tracer *tracer;
	struct waits *waits; /* beside the sampler, under --off-cpu */
};

/* Readable when a drain is due. -1 if the recorder's tick is enough. */
int source_fd(const struct source *source);
void source_switch(struct source *source, bool is_on);

void source_drain(struct source *source, struct backlog *backlog);

/* Also what overwriting rings hold. */
void source_snapshot(struct source *source, struct backlog *backlog);

/* Of the space that stacks on loan take up. */
bool source_holds_much(const struct source *source);
void source_release_space(struct source *source);

/* Ends sampling for good. What has been sampled can still be drained. */
void source_stop(struct source *source);

/* For a command that has been reaped. */
bool source_has_survivors(struct source *source);

/* `totals` may be NULL. */
void source_close(struct source *source, struct sonde_sampler_totals *totals);
