/*
 * A thread that starts while we attach to its process may have inherited all, some or none of the
 * events, and nothing tells which. So it gets its own as well, and this drops the samples that
 * come twice: for each thread, event and CPU, the first descriptor to be heard from is kept.
 */
#pragma once

#include "abi/record.h"
#include "base/table.h"

/* All zeroes is one that keeps everything. */
struct twins {
	bool possible;
	size_t lane_count; /* a lane is one event on one CPU */
	struct table lane_by_id;
	struct table id_by_thread; /* and lane */
};

MUST_CHECK struct sonde_error *twins_add_id(struct twins *twins, uint64_t id, size_t lane);
void twins_free(struct twins *twins);

/* `attr` is that of any of the events. */
MUST_CHECK struct sonde_error *twins_check(struct twins *twins, const struct perf_event_attr *attr,
					   const struct perf_event_header *record, bool *is_twin);
