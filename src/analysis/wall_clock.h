/* Running, blocked and preempted time as the samples of one added event: a wall-clock profile. */
#pragma once

#include "analysis/waiters.h"
#include "pipeline/replay/replay.h"

#define WALL_CLOCK_EVENT "wall-clock"

/* perf gives times from here on to the waits that it only sums, and so has no time for. */
#define FIRST_MADE_UP_TIME (UINT64_MAX << 32)

enum weighing {
	WEIGH_AS_USUAL, /* for the recording and the output */
	WEIGH_SAMPLES,
	WEIGH_PERIOD,
	WEIGH_WALL,
};

/* Adds the event, to a recording that has waits. The note takes a line if time is estimated. */
MUST_CHECK struct sonde_error *wall_clock_add(struct replay *replay, struct buffer *note);

/* As replay_run. If the event was added, it gets the samples of those that it is made of. */
MUST_CHECK struct sonde_error *wall_clock_run(struct replay *replay, item_sink *sink,
					      void *context);

/* NULL if it was not added. */
const struct catalog_event *wall_clock_of(const struct catalog *catalog);

/* Whether the wall clock was added, and takes this event's samples. */
bool is_in_wall_clock(const struct catalog *catalog, const struct catalog_event *event);

static inline bool is_wall_clock(const struct catalog_event *event)
{
	return is_clock(&event->attr) && equal(event->name, WALL_CLOCK_EVENT);
}

/* Whether its periods are nanoseconds. */
static inline bool counts_time(const struct catalog_event *event)
{
	return wall_state_of(event) != WALL_NONE;
}

static inline uint64_t to_microseconds(uint64_t ns)
{
	return ns / 1000 + (ns % 1000 >= 500);
}

/* Rounds each part of a sum so that the parts still add up. `sum` starts at 0. */
static inline uint64_t next_microseconds(uint64_t *sum, uint64_t ns)
{
	uint64_t before = to_microseconds(*sum);

	return to_microseconds(*sum += ns) - before;
}
