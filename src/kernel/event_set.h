/* A list of events, opened in any number of places. Samplers and counters are built on it. */
#pragma once

#include <sonde/target.h>

#include "abi/sample.h"
#include "kernel/events.h"

enum {
	ANY_CPU = -1,
	ALL_TASKS = -1,
};

/* The arguments of perf_event_open that say where. */
struct place {
	pid_t task; /* a tid, ALL_TASKS, or with PERF_FLAG_PID_CGROUP a descriptor */
	int cpu;
	unsigned long flags;
};

struct descriptor {
	int fd, cpu;
	size_t event;
	uint64_t id;
	bool is_member; /* of the group of the descriptor before it */
};

/* All zeroes can be freed. */
struct event_set {
	struct sonde_events events; /* a copy, whose attrs are the owner's to complete */
	VEC(struct descriptor) descriptors;
	bool enable_on_exec;
	bool skip_unsupported; /* such events get no descriptor, and their groups do without them */
};

MUST_CHECK struct sonde_error *event_set_init(struct event_set *set,
					      const struct sonde_events *events);
void event_set_free(struct event_set *set);

/* For a user who may not see the kernel: limits those events that make sense without it. */
MUST_CHECK struct sonde_error *event_set_limit_to_user_mode(struct event_set *set);

/*
 * Opens, disabled, each event that can count there, and appends its descriptor. It lowers the
 * precision of `most_precise` events and splits weak groups as needed.
 */
MUST_CHECK struct sonde_error *event_set_open(struct event_set *set, struct place place);

/* Closes all but the first `count` descriptors. */
void event_set_truncate(struct event_set *set, size_t count);

/* An ioctl for each group. Async-signal-safe. */
void event_set_control(const struct event_set *set, unsigned long request, uintptr_t argument);

/* Opens one event outside any set, and explains a failure. */
MUST_CHECK struct sonde_error *descriptor_open(const struct perf_event_attr *attr,
					       struct place place, int group_fd,
					       struct descriptor *descriptor);

/* Its own counter, which is the one at `position` if it reads a group. Zeroes on failure. */
struct counter descriptor_read(const struct descriptor *descriptor, uint64_t read_format,
			       size_t position);

/* Is given a place with ANY_CPU. ESRCH from it is no error if the target has other threads. */
typedef struct sonde_error *place_opener(void *context, struct place place);

/*
 * Calls `open` for each thread of the target, or once for a cgroup or all tasks. If a thread turned
 * up meanwhile, and so may also have inherited some events, `found_late` is set. If that
 * is NULL, such threads are not looked for.
 */
MUST_CHECK struct sonde_error *target_open(const struct sonde_target *target, place_opener *open,
					   void *context, bool *found_late);

static inline bool is_task(struct place place)
{
	return place.task != ALL_TASKS && !(place.flags & PERF_FLAG_PID_CGROUP);
}
