/*
 * In a wall-clock profile, the stack of a wait ends in a frame that names its state. Its time is
 * the own cost of the waiter: the innermost function outside the kernel and the runtimes.
 */
#pragma once

#include "pipeline/wall.h"

/*
 * Like [cut], it has no code. The function at the offset of a waiting state's number names that
 * state, and the one at WALL_RUNNING stands for a stack that was not taken.
 */
#define WAITS_PATH "[waiting]"

/* Nanoseconds by state. */
struct wall_split {
	uint64_t in[WALL_STATES];
};

static inline uint64_t split_sum(const struct wall_split *split)
{
	return split->in[WALL_RUNNING] + split->in[WALL_BLOCKED] + split->in[WALL_PREEMPTED];
}

static inline bool is_waits_module(const struct module *module)
{
	return module->kind == MODULE_CUT && module != module->owner->cut;
}

/* Of the stacks that end in it. */
static inline enum wall_state state_at(const struct function *function)
{
	if (!is_waits_module(function->module) || function->start >= WALL_STATES)
		return WALL_RUNNING;
	return function->start ? (enum wall_state)function->start : WALL_RUNNING;
}

static inline bool is_wait(const struct function *function)
{
	return state_at(function) != WALL_RUNNING;
}

/* The time of a wait is its end. That of any other sample counts as a moment. */
static inline uint64_t wall_start_of(const struct item *item)
{
	uint64_t time = item->sample.time;

	return time && is_wait(item->leaf.site->function)
		       ? time - MIN(time - 1, item->sample.period)
		       : time;
}

/* "running", "blocked" or "preempted". */
const char *state_name(enum wall_state state);

/* Whether it is of the kernel, the C library or a language's runtime. */
bool is_means_of_waiting(const struct function *function);

/* The sample's leaf, unless it is a wait that has a waiter. */
const struct frame *waiter_of(const struct item *item);
