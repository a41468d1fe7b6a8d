/*
 * The bounded queue between the thread that empties the rings and the one that unwinds and
 * writes. The first only copies, so it never waits for an ELF file or for the disk.
 */
#pragma once

#include <pthread.h>

#include <sonde/sampler.h>

#include "pipeline/pipeline.h"
#include "record/aux_copier.h"
#include "record/deep/deep_stacks.h"
#include "record/stack_roots.h"

typedef VEC(struct buffer) batch_list;

void batches_free(batch_list *batches);

struct backlog {
	const struct pipeline *pipeline; /* for its catalog and architecture, which do not change */
	struct stack_roots *roots;
	pid_t own_pid;
	bool keeps_all_stacks; /* as snapshots do, which their rings bound */
	struct aux_copier trace;
	struct deep_stacks deep;
	/* NULL unless stacks are lent. A record that wraps round its ring is copied there. */
	const void *scratch;

	/* The producer's own. */
	struct buffer filling;
	VEC(size_t)
	loans; /* their offsets in `filling`, or once that is submitted, in lent_batch */
	char *lent_batch;
	uint64_t execs;	  /* how many it has seen */
	size_t allowance; /* beyond the usual limits */

	size_t bytes; /* atomic: in the batches that are queued or being worked on */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	batch_list queued, spare;
	bool is_closed, is_idle;
};

void backlog_init(struct backlog *backlog, const struct pipeline *pipeline,
		  struct stack_roots *roots);
void backlog_free(struct backlog *backlog);

typedef size_t record_source(struct sonde_sampler *sampler, sonde_record_handler *handle,
			     void *context);

/*
 * For the producer. Copies records, with only the used part of each stack, and trace in the form
 * that it has in a file. When the queue is long, samples lose their stacks. When it is full, the
 * producer should leave records in the rings, where the kernel counts what does not fit.
 */
void backlog_copy(struct backlog *backlog, record_source *source, struct sonde_sampler *sampler);

/*
 * Cuts the stack of `sample`, which is a copy of the record's, at the thread's outermost frame.
 * Gives the further pages that `deep` has for it, or NULL.
 */
const struct deep_entry *backlog_trim_stack(const struct backlog *backlog, struct deep_stacks *deep,
					    const struct perf_event_attr *attr,
					    const struct sonde_record *record,
					    struct sonde_sample *sample);

/* For a stack of any size that is in no ring. Beyond 61 KiB, only its whole pages are used. */
void backlog_put_sample(struct backlog *backlog, uint16_t misc, const struct perf_event_attr *attr,
			const struct sonde_sample *whole);
void backlog_end_round(struct backlog *backlog);

/* In bytes, with the batch that is filling. */
size_t backlog_size(const struct backlog *backlog);
bool backlog_is_full(const struct backlog *backlog);

/*
 * Copies the stacks that are still on loan, after which the rings can have their space back.
 * A batch with loans must be submitted before this, and this must come before the next copy.
 */
MUST_CHECK struct sonde_error *backlog_call_in_loans(struct backlog *backlog);

/* Queues what has been copied, as one batch. */
MUST_CHECK struct sonde_error *backlog_submit(struct backlog *backlog);
void backlog_wait_until_done(struct backlog *backlog);
void backlog_close(struct backlog *backlog);

/* For the consumer. Waits, and moves all queued batches to an empty list. False when closed. */
bool backlog_take(struct backlog *backlog, batch_list *batches);
void backlog_give_back(struct backlog *backlog, struct buffer *batch);
