/*
 * The stage between time order and the pipeline that makes samples of a hardware trace. It keeps a
 * queue of pieces for each CPU or thread, merges what a decoder finds in them with the ordinary
 * records, and knows which thread runs where.
 */
#pragma once

#include "perfdata/reader.h"
#include "pipeline/pipeline.h"
#include "pipeline/trace/itrace.h"

struct trace_piece {
	const uint8_t *bytes;
	size_t size;
	uint64_t time; /* of the newest record before it in the recording */
	void *copy;    /* which has the bytes, if they came through a pipe */
};

struct trace_queue {
	uint32_t number;
	int32_t cpu, tid; /* either may be -1 */
	VEC(struct trace_piece) pieces;
	size_t taken;	 /* of those; the decoder is in the last of them */
	bool is_waiting; /* the decoder has found something, whose time has not come */
	void *state;	 /* the decoder's */
};

struct trace;

/* One kind of trace. It has either the queues' functions, or the last four. */
struct trace_decoder {
	/* Adds its events, and sets trace->state to a block that free() can take. */
	struct sonde_error *(*start)(struct trace *trace);
	struct sonde_error *(*open_queue)(struct trace *trace, struct trace_queue *queue);
	void (*close_queue)(struct trace_queue *queue);

	/* Finds the next thing in the pieces that trace_take_piece gives. False if they run out. */
	bool (*find)(struct trace *trace, struct trace_queue *queue, uint64_t *time);

	/* Gives the pipeline the samples of what it has found. */
	struct sonde_error *(*emit)(struct trace *trace, struct trace_queue *queue, uint64_t time);
	uint64_t (*count_damage)(const struct trace_queue *queue);

	/* One that needs the program's code keeps its own pieces, and decodes after all records. */
	struct sonde_error *(*add)(struct trace *trace, const struct perf_event_header *record);
	struct sonde_error *(*follow)(struct trace *trace, const struct perf_event_header *record);
	struct sonde_error *(*finish)(struct trace *trace);
	void (*stop)(struct trace *trace);
};

extern const struct trace_decoder spe_decoder, coresight_decoder;

/* All zeroes is one that has no decoder, and does nothing. */
struct trace {
	const struct trace_decoder *decoder;
	void *state;
	struct reader *reader;
	struct pipeline *pipeline;
	struct itrace options;
	const char *path; /* of the recording, which may be a folder; set before trace_finish */
	const struct trace_clock *clock;
	bool is_timed; /* the other records have times; if not, the file's order counts */

	struct table queues; /* by number */
	VEC(struct trace_turn {
		uint64_t time;
		struct trace_queue *queue;
	})
	heap;			    /* of the queues that are waiting, the oldest on top */
	struct table running;	    /* by CPU: a pid in the high half, and a tid */
	struct sonde_sample sample; /* for the decoder to fill again and again */
	bool has_all_pieces;
	size_t copied_bytes, emitted;
};

/* Does nothing if it has started, or if the recording has told of no trace that it can decode. */
MUST_CHECK struct sonde_error *trace_start(struct trace *trace, struct reader *reader,
					   struct pipeline *pipeline, struct itrace options);
void trace_free(struct trace *trace);

/* Takes the AUXTRACE record that the reader has just given. */
MUST_CHECK struct sonde_error *trace_add(struct trace *trace,
					 const struct perf_event_header *record);

/* Takes each record in time order, and passes on the samples that come before it. */
MUST_CHECK struct sonde_error *trace_follow(struct trace *trace,
					    const struct perf_event_header *record);

/* Whether a pipe has brought more than should wait for its time. */
bool trace_is_overfull(const struct trace *trace);

/* Passes on all that it has. */
MUST_CHECK struct sonde_error *trace_flush(struct trace *trace);

/* The same, and adds the damage to the pipeline's quality. */
MUST_CHECK struct sonde_error *trace_finish(struct trace *trace);

/* The rest is for decoders. This gives NULL if there is no other piece yet. */
const struct trace_piece *trace_take_piece(struct trace *trace, struct trace_queue *queue);

/* For what has no timestamp: it comes after all that was recorded before its piece. */
static inline uint64_t trace_piece_time(const struct trace_queue *queue)
{
	return queue->pieces.items[queue->taken - 1].time;
}

/* The attr of an event whose samples are made of the trace that `source` records. */
struct perf_event_attr trace_attr(const struct trace *trace, const struct catalog_event *source);

/* Adds such an event. Its index in the catalog is the count of those before. */
MUST_CHECK struct sonde_error *trace_add_event(struct trace *trace,
					       const struct catalog_event *source,
					       const struct perf_event_attr *attr,
					       const char *name);

/* Sets the sample's cpu, pid and tid. `context` is the tid that the trace itself tells, or -1. */
void trace_set_origin(struct trace *trace, struct trace_queue *queue, int32_t context,
		      struct sonde_sample *sample);
