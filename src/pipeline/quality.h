/* How far a profile can be trusted. */
#pragma once

#include "abi/sample.h"
#include "pipeline/wall.h"

/* Recordings hold these numbers. */
enum stack_mode {
	STACKS_NONE,
	STACKS_UNWOUND,
	STACKS_FRAME_POINTER,
};

struct cut_tally {
	uint64_t count;
	const struct module *example; /* where most of them stop, if most stop in one place */
	uint64_t example_lead;
};

/* What a hardware trace lacks. The first three count the kernel's AUX records that say so. */
struct trace_gaps {
	uint64_t truncated, partial, collided;
	uint64_t damage; /* stretches that could not be decoded */

	/* Of an instruction trace. */
	uint64_t overflows;
	uint64_t absent; /* stretches that an AUX record tells of, and that the file lacks */
	uint64_t without_code;
	const struct module *image; /* the first of those places that had a name, or NULL */
	const char *why_missing;
};

/* All zeroes is that of an empty profile. */
struct quality {
	enum stack_mode stack_mode;
	uint32_t stack_size; /* of the kernel's copy */
	bool kernel_denied;
	bool by_ptrace;	  /* as perf_event was refused */
	bool is_of_trace; /* samples are made of one */

	uint64_t samples, throttles;
	uint64_t dropped;	 /* by full rings, as LOST records tell it */
	uint64_t dropped_in_sum; /* the same again, as perf adds it at the end */
	uint64_t dropped_by_pmu;
	uint64_t dropped_tracking; /* those of `dropped` that were no samples */

	struct trace_gaps trace;
	struct wall_quality wall;

	/* Of the first event: its final count (0 if unknown), and its samples' periods. */
	uint64_t counted, sampled;
	bool counts_time;

	struct cut_tally cuts[CUT_CAUSES];
	uint64_t unnamed; /* samples whose leaf is */
	uint64_t callers, unnamed_callers;
};

void quality_set_stacks(struct quality *quality, const struct perf_event_attr *attr);
void quality_add(struct quality *quality, const struct item *item);

/* Appends a line, without its end. May add nothing. */
void trace_gaps_describe(const struct trace_gaps *gaps, struct buffer *out);

uint64_t quality_lost(const struct quality *quality);
uint64_t quality_cut(const struct quality *quality);
