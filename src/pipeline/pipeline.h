/*
 * The one path from records to named stacks, for live rings and for files alike:
 * time order -> processes and maps -> unwinder -> names -> sink.
 */
#pragma once

#include "abi/order.h"
#include "pipeline/filter.h"
#include "pipeline/frames.h"
#include "pipeline/jit.h"
#include "pipeline/notes.h"
#include "process/describe.h"

struct pending;

struct pipeline {
	/* For the source to set before it adds records. */
	const struct arch *arch;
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

	struct order order;
	VEC(struct pending) batch;
	size_t batch_words; /* of stacks and chains, which bounds its frames */
	struct framer *framers;
	size_t framer_count, share_count;
	struct describer describer;
	VEC(bool) sites_taken;	  /* by the filter, by index */
	struct table last_counts; /* of the counters that samples read */
};

/* The catalog stays the caller's, and may grow between calls. */
MUST_CHECK struct sonde_error *pipeline_new(const struct catalog *catalog, bool is_live,
					    struct pipeline **pipeline);
void pipeline_free(struct pipeline *pipeline);

/* The record must last until pipeline_run has returned after two more FINISHED_ROUND records. */
MUST_CHECK struct sonde_error *pipeline_add(struct pipeline *pipeline,
					    const struct perf_event_header *record);

/* Delivers, in time order, the records that no earlier one can still arrive for. */
MUST_CHECK struct sonde_error *pipeline_run(struct pipeline *pipeline);

/* Delivers the rest. */
MUST_CHECK struct sonde_error *pipeline_finish(struct pipeline *pipeline);
