/* Which events sample loads and stores on this machine. */
#pragma once

#include "base/buffer.h"
#include "record/options.h"

enum {
	MEMORY_LOADS = 1 << 0,
	MEMORY_STORES = 1 << 1,
	MEMORY_BOTH = MEMORY_LOADS | MEMORY_STORES,
};

struct memory_request {
	unsigned operations;
	bool has_latency;
	uint64_t least_latency; /* of the loads to sample, in cycles */
};

/* The events in the syntax of -e. Fails, and says why, unless this user can open their kind. */
MUST_CHECK struct sonde_error *memory_events_find(const struct memory_request *request,
						  bool on_cpus, struct buffer *list);

/* Adds those events to `options`; or else page faults, and says so. */
MUST_CHECK struct sonde_error *memory_events_add(const struct memory_request *request,
						 struct record_options *options);
