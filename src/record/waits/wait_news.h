/*
 * What the main thread tells the worker about waits. It travels through the backlog, and so comes
 * in time order with forks, exits and samples. None of it reaches the file as it is.
 */
#pragma once

#include "pipeline/wall.h"

enum {
	RECORD_WAIT_NEWS = 48, /* only a trailer; its header's misc is an `enum wait_news` */
};

enum wait_news {
	/* Of one thread. */
	NEWS_RUNS,
	NEWS_BLOCKS,
	NEWS_IS_PREEMPTED,
	NEWS_IS_GONE,
	/* Of one thread, just after NEWS_START. */
	NEWS_WAS_BLOCKED,
	NEWS_WAS_RUNNABLE,
	/* Of all. */
	NEWS_START,
	NEWS_STOP,
	NEWS_GAP, /* switches are missing from now until the next NEWS_START */
	NEWS_TICK,
};

/* How often the rings of switches are emptied, and sleepers looked at. It divides no round time. */
#define WAIT_TICK UINT64_C(4700000)

struct news_writer {
	struct buffer *out;
	struct perf_event_attr attr; /* of the blocked event, in the recorder's catalog */
	uint64_t id;
};

static inline void news_put(const struct news_writer *writer, enum wait_news news,
			    struct sonde_sample origin)
{
	size_t start = record_begin(writer->out, RECORD_WAIT_NEWS, news);

	origin.id = writer->id;
	trailer_encode(writer->out, &writer->attr, &origin);
	record_end(writer->out, start);
}

/* `misc` has MISC_STACK_AT_SWITCH or MISC_STACK_OF_SLEEPER. */
static inline void news_put_stack(const struct news_writer *writer, uint16_t misc,
				  struct sonde_sample sample)
{
	size_t room = RECORD_MAX_SIZE - KiB(1) - sample.chain_length * sizeof *sample.chain;

	sample.id = writer->id;
	sample.stack.size = MIN(sample.stack.size, room);
	sample.stack_room = MAX(align8(sample.stack.size), 8);
	sample_encode(writer->out, misc, &writer->attr, &sample);
}
