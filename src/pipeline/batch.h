/* A stretch of records in time order, and the steps that make them into items for the sink. */
#pragma once

#include "base/parallel.h"
#include "pipeline/frames.h"

struct pipeline;

struct pending {
	struct item item;
	struct spaces spaces;
	uint32_t thread, first_frame, frame_count; /* where its frames are in the batch */
	bool lacks_sites;
	bool only_counts; /* the filter rejects it, but the next sample needs its counts */
	bool has_jit;	  /* its process has JIT code */
};

/* All zeroes is an empty one. */
struct batch {
	VEC(struct pending) all;
	VEC(struct perf_branch_entry) branches; /* of samples that have no record to hold them */
	VEC(uint64_t) chains;			/* likewise */
	size_t framed; /* how many at its start have their frames already */
	size_t stack_copies;
	size_t likely_frames;
	frame_list frames[MAX_THREADS]; /* by the thread that found them */
};

void batch_count_sample(struct batch *batch, const struct sonde_sample *sample);

/* These make the sample's branches or chain last as long as the batch, which must not be full. */
MUST_CHECK struct sonde_error *batch_keep_branches(struct batch *batch,
						   struct sonde_sample *sample);
MUST_CHECK struct sonde_error *batch_keep_chain(struct batch *batch, struct sonde_sample *sample);
bool batch_is_full(const struct batch *batch);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

/* Finds frames, and the sites of theirs that are known. Each part may be on another thread. */
size_t batch_parts(const struct batch *batch);
MUST_CHECK struct sonde_error *batch_frame(struct pipeline *pipeline, struct batch *batch,
					   size_t part, size_t thread);

/* Adds and describes the other sites. Nothing else may run meanwhile. */
MUST_CHECK struct sonde_error *batch_describe(struct pipeline *pipeline, struct batch *batch);
MUST_CHECK struct sonde_error *batch_deliver(struct pipeline *pipeline, struct batch *batch);

/* In place of those two, for a recorder: it has no use for sites, and they would add up. */
MUST_CHECK struct sonde_error *batch_name(struct pipeline *pipeline, struct batch *batch);
