/*
 * The events behind --off-cpu. Switches and their stacks have rings of their own: a stack takes as
 * much room as 1,600 switches, and must never crowd one out.
 */
#pragma once

#include "record/rings.h"
#include "unwind/rule.h"

/* All zeroes can be closed. */
struct wait_events {
	struct sonde_sampler *switches;
	struct sonde_sampler *stacks; /* NULL for a user who may not sample the kernel */
	struct perf_event_attr attr;  /* of what comes with a stack */
	char *cgroup;		      /* that of the clock, or NULL */

	size_t active; /* which of the events of `stacks` is on */
	uint64_t window_start, window_switches, switches_allowed;
};

/* `settings` are those of the recorder's own sampler. */
MUST_CHECK struct sonde_error *wait_events_open(struct wait_events *events,
						const struct record_options *options,
						const struct arch *arch,
						const struct sonde_sampler_options *settings,
						const target_list *targets);
void wait_events_close(struct wait_events *events);

void wait_events_set_stacks(struct wait_events *events, bool is_on);

/* How many switches a sample of that event of `stacks` stands for. */
uint64_t wait_events_stride(size_t event);

/* Takes stacks less often or more, to suit window_switches, which the caller counts up. */
void wait_events_choose_stride(struct wait_events *events, uint64_t now);

/* The time from which switches may be missing, as one of their rings is full; or 0. */
uint64_t wait_events_full_since(const struct wait_events *events);
