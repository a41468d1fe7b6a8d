/* Finds cgroups by the names that perf takes, and limits events to them. */
#pragma once

#include "kernel/events.h"

/*
 * Opens the cgroup's directory. The name is its whole path, or its path below the mount of the
 * perf_event controller, with a leading slash or without.
 */
MUST_CHECK struct sonde_error *cgroup_open(const char *name, int *fd);

/* The same, but whatever directory has that path is meant. */
MUST_CHECK struct sonde_error *cgroup_open_directory(const char *path, int *fd);

/*
 * As in perf, the Nth name is for the Nth event, an empty one is no limit, and a single one is for
 * all events. They hold where the target is all tasks. Each list has commas between its names.
 */
MUST_CHECK struct sonde_error *events_limit_to_cgroups(struct sonde_events *events,
						       const char *const *lists, size_t count);

static inline bool events_have_cgroups(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (event->cgroup)
			return true;
	return false;
}
