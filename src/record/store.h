/* The recorder's sink: writes stacks as call chains, with the names of the functions in them. */
#pragma once

#include <sonde/sampler.h>

#include "perfdata/writer.h"
#include "pipeline/pipeline.h"
#include "record/jit_names.h"
#include "record/members.h"
#include "record/stack_roots.h"
#include "record/stored_chain.h"

/* All zeroes can be closed. */
struct store {
	/* For the caller to fill before store_open. */
	struct features features;
	uint64_t user_registers; /* a mask of those to keep */
	bool keeps_to_members;	 /* of the cgroups that are sampled */

	struct pipeline *pipeline;
	struct catalog catalog; /* the events as the file has them */
	struct writer *writer;
	struct stack_roots roots;
	struct jit_names jit_names;
	struct members members;
	stored_chain chain;
	struct quality earlier; /* the part of the pipeline's that earlier files have */
	struct table noted_modules;
	size_t noted_functions;
	bool has_kernel_maps, is_piped;
	uint64_t samples_at_flush;
	uint64_t first_sample_time, last_sample_time, last_time;
};

/* Makes the store the pipeline's sink. */
MUST_CHECK struct sonde_error *store_open(struct store *store, struct pipeline *pipeline,
					  const struct writer_options *options);

/* For a sampler with AUX areas, before any of their trace. kallsyms must be loaded by then. */
MUST_CHECK struct sonde_error *store_describe_trace(struct store *store,
						    const struct sonde_sampler *sampler);
void store_close(struct store *store);

/* After this, a kill loses nothing that the pipeline has delivered. */
MUST_CHECK struct sonde_error *store_flush(struct store *store);

/* Between runs of the pipeline: these finish the file, and start one that does without it. */
MUST_CHECK struct sonde_error *store_end_file(struct store *store);
MUST_CHECK struct sonde_error *store_begin_file(struct store *store,
						const struct writer_options *options);

/* Between runs of the pipeline: frees all functions. They are noted again when next sampled. */
void store_forget_names(struct store *store);

/* `dropped` is the kernel's own count, which includes what no LOST record had room to report. */
MUST_CHECK struct sonde_error *store_finish(struct store *store, uint64_t dropped);
