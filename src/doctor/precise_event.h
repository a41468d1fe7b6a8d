/* An event of PEBS, IBS, SPE or CoreSight, for the checks of those. */
#pragma once

#include "base/clock.h"
#include "doctor/bare_event.h"

enum {
	ENOUGH_HITS = 8,
};

/*
 * Opens the event called `name` on the caller, which it keeps on a CPU that has it. Of event->attr
 * it takes the period, sample_type and wakeup_events. If the unit is absent, the error says why.
 */
MUST_CHECK struct sonde_error *precise_open(struct bare_event *event, const char *name,
					    enum precise_unit unit);

/* In CPU time, so that a busy machine gives a check as many samples as an idle one. */
static inline uint64_t precise_deadline(void)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID) + 250 * NS_PER_MS;
}

static inline bool has_time_left(uint64_t deadline)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID) < deadline;
}
