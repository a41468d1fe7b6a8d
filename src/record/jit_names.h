/*
 * Puts the names of JIT code into a recording. Runtimes write them late, and far more of them than
 * samples hit. So the recorder keeps only the addresses that were hit, and from time to time reads
 * the runtimes' files through for the code that covers them.
 */
#pragma once

#include "pipeline/pipeline.h"

/* All zeroes, but for the pipeline. */
struct jit_names {
	struct pipeline *pipeline;
	struct table by_run; /* the hits of each, by its address */
	uint64_t next_reading;
};

/* For a sample of a process that has JIT code. Notes for it may be added to `out`. */
MUST_CHECK struct sonde_error *jit_names_add(struct jit_names *names, struct jit_run *run,
					     const struct item *item, struct buffer *out);

/*
 * Between runs of the pipeline. Adds notes to `out`. For the processes that have ended, or all if
 * `is_last`, it takes the frames that have got names off the counts of the unnamed.
 */
MUST_CHECK struct sonde_error *jit_names_update(struct jit_names *names, bool is_last,
						struct buffer *out);

/* For the end of a file: notes and counts all that was hit, and then forgets it. */
MUST_CHECK struct sonde_error *jit_names_settle(struct jit_names *names, struct buffer *out);

/* Marks the modules that it points to as is_wanted. */
void jit_names_want_modules(const struct jit_names *names);
void jit_names_free(struct jit_names *names);
