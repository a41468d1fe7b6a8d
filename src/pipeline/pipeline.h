/*
 * The one path from records to named stacks, for live rings and for files alike:
 * time order -> processes and maps -> unwinder -> names -> sink.
 */
#pragma once

#include "abi/order.h"
#include "pipeline/batch.h"
#include "pipeline/filter.h"
#include "pipeline/jit.h"
#include "pipeline/notes.h"
#include "precise/ibs_recording.h"

enum {
	RUNS_AHEAD = 2,
};

struct pipeline {
	/* For the source to set before it adds records. */
	const struct arch *arch;
	struct recorded_ibs ibs;
	item_sink *sink;
	void *sink_context;
	unsigned wants;	      /* a sum of `enum want`; names and stacks at first */
	struct filter filter; /* the pipeline frees it */

	/* For the sink to read. */
	const struct catalog *catalog;
	struct machine machine;
	struct namer namer;
	struct quality quality;
	struct notes notes;
	struct sites sites;
	struct jit jit;
	uint64_t malformed; /* samples of a recording that lack fields, and were dropped */

	struct order order;
	struct batch batches[3], *filling, *framing, *delivering;
	struct team team; /* at work on the last two */
	struct framer framers[MAX_THREADS];
	size_t threads;
	struct describer describer;
	pthread_mutex_t opening; /* for a thread of another stage to hold while it opens a module */
	struct table last_counts; /* of the counters that samples read */
};

/* The catalog stays the caller's, and may grow between calls. */
MUST_CHECK struct sonde_error *pipeline_new(const struct catalog *catalog, bool is_live,
					    struct pipeline **pipeline);
void pipeline_free(struct pipeline *pipeline);

/* The record must last until pipeline_run has returned after two more FINISHED_ROUND records. */
MUST_CHECK struct sonde_error *pipeline_add(struct pipeline *pipeline,
					    const struct perf_event_header *record);

/* For a source that does its own ordering, and the kernel's records only. */
MUST_CHECK struct sonde_error *pipeline_add_in_order(struct pipeline *pipeline,
						     const struct perf_event_header *record);

/*
 * A sample or a gap that is made of a hardware trace has no record. The first of these gives an
 * item of that event, for the caller to fill with the sample and its comm. The second adds it, with
 * the address space of its time, and copies its branches and its chain.
 */
MUST_CHECK struct sonde_error *pipeline_draft(struct pipeline *pipeline, size_t event,
					      bool in_kernel, struct item **item);
MUST_CHECK struct sonde_error *pipeline_add_draft(struct pipeline *pipeline, struct space *user);

/*
 * Delivers, in time order, the records that no earlier one can still arrive for. Unless it is live,
 * it returns while other threads are still at work on them. The catalog must not change then, and
 * records must last for RUNS_AHEAD more calls.
 */
MUST_CHECK struct sonde_error *pipeline_run(struct pipeline *pipeline);

/*
 * For a live source that cannot name the kernel's frames yet. It only unwinds, which sends hints to
 * the copier of deep stacks. The records must last until the next pipeline_run has returned.
 */
MUST_CHECK struct sonde_error *pipeline_unwind_ahead(struct pipeline *pipeline);

/* Waits until all that pipeline_run has taken up is delivered. */
MUST_CHECK struct sonde_error *pipeline_catch_up(struct pipeline *pipeline);

/* After a failure: no thread calls the sink once this has returned. */
void pipeline_stop(struct pipeline *pipeline);

/* Delivers the rest. */
MUST_CHECK struct sonde_error *pipeline_finish(struct pipeline *pipeline);
