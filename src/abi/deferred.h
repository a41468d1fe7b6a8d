/*
 * Joins deferred call chains to their samples. Such a sample's chain ends in a marker and a cookie,
 * and a record with that cookie brings the user frames when the thread leaves the kernel.
 */
#pragma once

#include "abi/catalog.h"

/* It is left at the end of a chain whose user frames never came. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* All zeroes is an empty one. */
struct deferred {
	struct table threads;
	size_t held_bytes;
	uint64_t lost; /* samples that had to go without their user frames */
};

bool defers_chains(const struct catalog *catalog);

/* Makes it the attr of samples whose chains have been joined. */
void stop_deferring(struct perf_event_attr *attr);

/*
 * Takes records in time order, and appends to `out` those that are ready, each padded to 8 bytes.
 * As in perf, a sample comes out where its user frames were.
 */
MUST_CHECK struct sonde_error *deferred_add(struct deferred *deferred,
					    const struct catalog *catalog,
					    const struct perf_event_header *record,
					    struct buffer *out);

/* Appends the samples that are still waiting. */
MUST_CHECK struct sonde_error *deferred_flush(struct deferred *deferred, struct buffer *out);
void deferred_free(struct deferred *deferred);
