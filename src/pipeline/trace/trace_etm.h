/*
 * CoreSight's part of the trace stage. The records tell what code there was and when, so the trace
 * is decoded after the last of them. Each stream is decoded a chunk ahead, on other threads:
 * fragments -> streams -> chunks of steps -> one order -> samples.
 */
#pragma once

#include "coresight/etm_decoder.h"
#include "coresight/etm_info.h"
#include "pipeline/trace/trace.h"
#include "pipeline/trace/trace_ahead.h"
#include "pipeline/trace/trace_aux.h"
#include "pipeline/trace/trace_view.h"

/* One unit's bytes in one fragment. */
struct stretch {
	const struct fragment *fragment;
	uint64_t rank; /* its place among all, if timestamps do not order them */
};

struct timed_step {
	struct etm_step step; /* its owners are traced_threads */
	uint64_t order, time;
	const struct module *image; /* of GAP_NO_CODE */
	const char *why_missing;
	bool is_last; /* its stream has nothing after it but a gap */
};

typedef VEC(struct timed_step) chunk;

/* All the stretches of one CPU; or of one thread on that CPU, if threads have their own buffers. */
struct etm_stream {
	struct errand errand; /* fills `next` */
	const struct coresight *coresight;
	const struct etm_cpu *cpu;
	uint32_t number;
	VEC(struct stretch) stretches;

	/* The errand's. */
	struct etm_decoder *decoder;
	struct view view;
	size_t stretches_done;
	bool is_in_stretch, has_timestamp, is_ending;
	uint64_t position, order, time;
	size_t first_untimed; /* in `next` */
	chunk next;

	/* The merging thread's. */
	chunk current;
	size_t taken;
	uint64_t instructions; /* since the last sample of them */
	struct table stacks;   /* of trace_stacks, by tid */
	const struct module *last_image;
	bool is_without_code;
};

struct coresight {
	struct trace *trace;
	struct etm_info info;
	size_t source_event, branch_event, instruction_event;
	unsigned kinds;
	uint16_t branch_filter; /* a branch is a sample if it has any of these flags */
	uint64_t period;
	bool has_timestamps, has_clock; /* the second: they can be made the records' times */

	uint64_t moment;
	struct history history;
	struct aux aux;
	struct code_images images;
	VEC(struct etm_stream *) streams;
	struct view view; /* the merging thread's */
	struct trace_gaps gaps;
};

/* Sorts the fragments' bytes into streams. */
MUST_CHECK struct sonde_error *coresight_plan(struct coresight *coresight);

/* A stream's errand. It leaves `next` empty only if there is nothing more. */
struct sonde_error *etm_stream_fill(struct errand *errand);
void etm_stream_free(struct etm_stream *stream);
void etm_stream_forget_stacks(struct etm_stream *stream);

/* Gives the pipeline a step's samples or gap. */
MUST_CHECK struct sonde_error *coresight_emit(struct coresight *coresight,
					      struct etm_stream *stream,
					      const struct timed_step *step);
