/* The events and features of an exported perf.data. */
#pragma once

#include "pipeline/replay/replay.h"

/* They may hold secrets, and so are never exported. */
#define PRIVATE_FIELDS (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)

struct export_header {
	struct catalog catalog; /* its events have the same indexes as the replay's */
	struct features features;
	struct buffer build_ids; /* of many recordings */
};

/* It must be all zeroes. Free it even if this fails. */
MUST_CHECK struct sonde_error *export_header_init(struct export_header *header,
						  struct replay *replay, bool has_trace);
void export_header_free(struct export_header *header);

/* After the run: adds the times of the first and last samples, and what a stream brought late. */
void export_header_finish(struct export_header *header, const struct replay *replay,
			  uint64_t first_time, uint64_t last_time);
