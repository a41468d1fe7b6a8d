/*
 * The bounded queue between the thread that empties the rings and the one that unwinds and
 * writes. The first only copies, so it never waits for an ELF file or for the disk.
 */
#pragma once

#include <pthread.h>

#include "kernel/sampler.h"
#include "pipeline/pipeline.h"
#include "record/stack_roots.h"

typedef VEC(struct buffer) batch_list;

struct backlog {
	const struct pipeline *pipeline; /* for its catalog and architecture, which do not change */
	struct stack_roots *roots;
	pid_t own_pid;
	struct buffer filling; /* the producer's own */
	size_t bytes;	       /* atomic: in the batches that are queued or being worked on */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	batch_list queued, spare;
	bool is_closed;
};

void backlog_init(struct backlog *backlog, const struct pipeline *pipeline,
		  struct stack_roots *roots);
void backlog_free(struct backlog *backlog);

/*
 * For the producer. Copies what is in the rings, with only the used part of each stack. When the
 * queue is long, samples lose their stacks; when it is full, they stay in the rings unless
 * `is_last`, and the kernel counts what then does not fit there.
 */
MUST_CHECK struct sonde_error *backlog_fill(struct backlog *backlog, struct sampler *sampler,
					    bool is_last);

/* Queues what has been copied, as one batch. */
MUST_CHECK struct sonde_error *backlog_submit(struct backlog *backlog);
void backlog_close(struct backlog *backlog);

/* For the consumer. Waits, and moves all queued batches to an empty list. False when closed. */
bool backlog_take(struct backlog *backlog, batch_list *batches);
void backlog_give_back(struct backlog *backlog, struct buffer *batch);
