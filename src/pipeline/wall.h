/*
 * Wall-clock time in a recording. Each state that a thread can be in has an event. A sample's
 * period is in nanoseconds, and its time is the end of the span that it stands for.
 */
#pragma once

#include "abi/sample.h"
#include "pipeline/item.h"

#define BLOCKED_EVENT "offcpu-time" /* as perf names it */
#define PREEMPTED_EVENT "preempted-time"

enum wall_state {
	WALL_NONE,
	WALL_RUNNING,
	WALL_BLOCKED,
	WALL_PREEMPTED,
	WALL_STATES,
};

enum {
	/* In a wait's header: its period includes waits whose own stacks were not taken. */
	MISC_ESTIMATED = 1 << 13,
	/*
	 * In the recorder only: the sample is just a stack, for a wait whose length is not known
	 * yet. Its period is the number of switches that it stands for, or else the time at which
	 * the reading of a sleeping thread began.
	 */
	MISC_STACK_AT_SWITCH = 1 << 9,
	MISC_STACK_OF_SLEEPER = 1 << 10,
};

/* In nanoseconds. All but `lost` are summed from the samples. */
struct wall_quality {
	uint64_t time[WALL_STATES];
	/* Parts of `time`. */
	uint64_t without_stack[WALL_STATES], estimated[WALL_STATES], cut[WALL_STATES];
	uint64_t lost; /* in no sample, as the records that would tell its state were dropped */
};

/* A recording may have two clocks, which both tell of the same time. */
static inline enum wall_state wall_state_of(const struct catalog_event *event)
{
	if (is_clock(&event->attr))
		return WALL_RUNNING;
	if (equal(event->name, BLOCKED_EVENT))
		return WALL_BLOCKED;
	return equal(event->name, PREEMPTED_EVENT) ? WALL_PREEMPTED : WALL_NONE;
}

/* The first event of that state, or NULL. */
static inline const struct catalog_event *wall_event(const struct catalog *catalog,
						     enum wall_state state)
{
	vec_each(event, &catalog->events)
		if (wall_state_of(event) == state)
			return event;
	return NULL;
}

static inline bool has_waits(const struct catalog *catalog)
{
	return wall_event(catalog, WALL_BLOCKED);
}

/* Of a sample in any state: its thread and length are known, and its one frame is [cut]. */
static inline bool wall_lacks_stack(const struct item *item)
{
	return !item->sample.ip && !item->sample.chain_length;
}

static inline bool wall_is_estimated(const struct item *item)
{
	return item->record->misc & MISC_ESTIMATED;
}
