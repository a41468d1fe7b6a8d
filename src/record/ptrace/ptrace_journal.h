/* Where the tracer's threads leave records in the kernel's form, for the recorder to collect. */
#pragma once

#include <pthread.h>

#include "record/backlog.h"

/* Each record gets its time as it is added, so they are in order. */
struct journal {
	const struct perf_event_attr *attr;
	uint64_t id; /* of the event */
	pthread_mutex_t lock;
	struct buffer entries, collected;
	uint64_t execs;
};

void journal_free(struct journal *journal);

void journal_put_task(struct journal *journal, uint32_t type, struct task_record task);
void journal_put_comm(struct journal *journal, struct comm_record comm);
void journal_put_mmap(struct journal *journal, const struct mmap_record *mmap);

/* Copies the registers, the chain and the stack, which may be too large for a record. */
void journal_put_samples(struct journal *journal, struct sonde_sample sample, size_t count);

/* Moves all to the batch that is filling. */
void journal_collect(struct journal *journal, struct backlog *backlog);
