#include "record/backlog.h"

#include "record/deep/deep_records.h"

enum {
	/* The sizes beyond which it takes no deep pages, no stacks, and no records at all. */
	DEEP_PAGES_LIMIT = MiB(32),
	STACKS_LIMIT = MiB(40),
	HARD_LIMIT = MiB(56),
	/*
	 * A very deep stack adds this to all three. Such stacks are copied whole until the first of
	 * them has been unwound, which has to wait for the binary's CFI and symbols.
	 */
	DEEP_ALLOWANCE = MiB(64),
	VERY_DEEP_PAGES = 16,
	/* Spare batches save page faults, but those of a burst must not be kept for ever. */
	MAX_SPARES = 4,
	MAX_SPARE_SIZE = MiB(8),
	SMALLEST_LOAN = KiB(1),
};

void backlog_init(struct backlog *backlog, const struct pipeline *pipeline,
		  struct stack_roots *roots)
{
	*backlog = (struct backlog){ pipeline, roots, getpid(), .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
}

void batches_free(batch_list *batches)
{
	vec_each(batch, batches)
		buffer_free(batch);
	vec_free(batches);
}

void backlog_free(struct backlog *backlog)
{
	buffer_free(&backlog->filling);
	vec_free(&backlog->loans);
	aux_copier_free(&backlog->trace);
	deep_stacks_free(&backlog->deep);
	batches_free(&backlog->queued);
	batches_free(&backlog->spare);
}

size_t backlog_size(const struct backlog *backlog)
{
	return __atomic_load_n(&backlog->bytes, __ATOMIC_RELAXED) + backlog->filling.size;
}

/* Copying a stack of our own causes page faults, whose samples would have more stacks to copy. */
static bool would_feed_back(const struct backlog *backlog, const struct perf_event_attr *attr,
			    const struct sonde_sample *sample)
{
	return sample->pid == backlog->own_pid && !attr->freq && !is_clock(attr);
}

static uint64_t user_sp(const struct backlog *backlog, const struct perf_event_attr *attr,
			const struct sonde_sample *sample)
{
	return sample->stack_room ? register_value(sample->user_registers, attr->sample_regs_user,
						   backlog->pipeline->arch->sampled_sp)
				  : 0;
}

const struct deep_entry *backlog_trim_stack(const struct backlog *backlog, struct deep_stacks *deep,
					    const struct perf_event_attr *attr,
					    const struct sonde_record *record,
					    struct sonde_sample *sample)
{
	uint64_t sp = user_sp(backlog, attr, sample);

	if (sample->stack_room) {
		sample->stack.size =
			stack_roots_trim(backlog->roots, sample->tid, sp, sample->stack.size);
		sample->stack_room = MAX(align8(sample->stack.size), 8);
	}
	return deep_stacks_find(deep, record, sp);
}

static bool is_long(const struct backlog *backlog)
{
	return backlog_size(backlog) > STACKS_LIMIT + backlog->allowance;
}

bool backlog_is_full(const struct backlog *backlog)
{
	return backlog_size(backlog) > HARD_LIMIT + backlog->allowance;
}

static bool lend_stack(struct backlog *backlog, const struct sonde_record *record,
		       const struct perf_event_attr *attr, uint16_t misc,
		       struct sonde_sample sample)
{
	struct stack_loan loan = { sample.stack.data, sample.stack.size };

	if (!backlog->scratch || record->header == backlog->scratch || loan.size < SMALLEST_LOAN ||
	    !vec_reserve(&backlog->loans, 1))
		return false;

	const char *record_end = (const char *)record->header + record->header->size;
	size_t after_stack =
		(size_t)(record_end - (const char *)loan.bytes) - record->sample.stack_room;

	sample.stack = (struct sonde_bytes){ &loan, sizeof loan };
	sample.stack_room = sizeof loan;
	sample_encode(&backlog->filling, misc | MISC_STACK_ON_LOAN, attr, &sample);
	backlog->loans.items[backlog->loans.count++] =
		backlog->filling.size - after_stack - sizeof loan;
	return true;
}

static void copy_sample(struct backlog *backlog, const struct sonde_record *record)
{
	const struct perf_event_attr *attr =
		&backlog->pipeline->catalog->events.items[record->event].attr;
	struct sonde_sample sample = record->sample;
	const struct deep_entry *deep =
		backlog_trim_stack(backlog, &backlog->deep, attr, record, &sample);

	/* No room at all, which the kernel never gives a user thread, marks a dropped stack. */
	if ((is_long(backlog) && !backlog->keeps_all_stacks) ||
	    would_feed_back(backlog, attr, &sample))
		sample.stack_room = sample.stack.size = 0;

	uint16_t misc = record->header->misc | (deep && sample.stack_room ? MISC_DEEP_COPY : 0);

	if (!lend_stack(backlog, record, attr, misc, sample))
		sample_encode(&backlog->filling, misc, attr, &sample);
	if (!(misc & MISC_DEEP_COPY))
		return;
	if (deep_entry_pages(deep) >= VERY_DEEP_PAGES)
		backlog->allowance = DEEP_ALLOWANCE;
	if (backlog_size(backlog) > DEEP_PAGES_LIMIT + backlog->allowance)
		deep_copy_begin(&backlog->filling, NULL, DEEP_DROPPED, 0);
	else
		deep_stacks_put(&backlog->deep, deep, &backlog->filling);
}

void backlog_put_sample(struct backlog *backlog, uint16_t misc, const struct perf_event_attr *attr,
			const struct sonde_sample *whole)
{
	struct sonde_sample sample = *whole;
	bool is_kept = !is_long(backlog), is_deep = is_kept && whole->stack.size > SURE_STACK_ROOM;

	sample.stack.size = is_kept ? MIN(whole->stack.size, SURE_STACK_ROOM) : 0;
	sample.stack_room = is_kept ? MAX(align8(sample.stack.size), 8) : 0;
	sample_encode(&backlog->filling, misc | (is_deep ? MISC_DEEP_COPY : 0), attr, &sample);
	if (is_deep)
		deep_copy_put_rest(&backlog->filling, user_sp(backlog, attr, &sample),
				   whole->stack);
}

static bool copy_record(void *context, const struct sonde_record *record)
{
	struct backlog *backlog = context;

	/* An exec moves the stack, and the worker would learn of it too late. */
	if (record->header->type == PERF_RECORD_COMM) {
		stack_roots_set(backlog->roots, record->sample.tid, 0);
		backlog->execs += (record->header->misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
	}
	if (record->header->type == PERF_RECORD_SAMPLE) {
		copy_sample(backlog, record);
		return true;
	}
	put_bytes(&backlog->filling, record->header, record->header->size);
	if (record->header->type == PERF_RECORD_AUX)
		aux_copy(&backlog->trace, record, &backlog->filling);
	return true;
}

void backlog_copy(struct backlog *backlog, record_source *source, struct sonde_sampler *sampler)
{
	source(sampler, copy_record, backlog);
	deep_stacks_end_drain(&backlog->deep);
}

void backlog_end_round(struct backlog *backlog)
{
	record_end(&backlog->filling, record_begin(&backlog->filling, RECORD_FINISHED_ROUND, 0));
}

static struct stack_loan *loan_at(const struct backlog *backlog, size_t offset)
{
	return (void *)(backlog->lent_batch + offset);
}

/* The worker keeps the last batch, and keeps this one until the samples before it are done. */
struct sonde_error *backlog_call_in_loans(struct backlog *backlog)
{
	struct buffer *copies = &backlog->filling;
	size_t needed = 0;

	vec_each(offset, &backlog->loans)
		if (loan_bytes(loan_at(backlog, *offset)))
			needed += sizeof(struct perf_event_header) +
				  align8(loan_at(backlog, *offset)->size);
	TRY_ALLOC(buffer_room(copies, needed)); /* so that the copies do not move */
	vec_each(offset, &backlog->loans) {
		struct stack_loan *loan = loan_at(backlog, *offset);
		const void *bytes = loan_bytes(loan);

		if (!bytes)
			continue;

		size_t start = record_begin(copies, RECORD_FILLER, 0);

		put_bytes(copies, bytes, loan->size);
		loan_replace(loan, bytes, copies->data + copies->size - loan->size);
		record_end(copies, start);
	}
	backlog->loans.count = 0;
	return needed ? backlog_submit(backlog) : NULL;
}

struct sonde_error *backlog_submit(struct backlog *backlog)
{
	TRY(buffer_check(&backlog->filling));
	if (!backlog->filling.size)
		return NULL;
	pthread_mutex_lock(&backlog->lock);

	bool is_queued = vec_push(&backlog->queued, backlog->filling);

	if (is_queued) {
		backlog->lent_batch = backlog->filling.data;
		__atomic_add_fetch(&backlog->bytes, backlog->filling.size, __ATOMIC_RELAXED);
		backlog->filling = backlog->spare.count
					   ? backlog->spare.items[--backlog->spare.count]
					   : (struct buffer){ 0 };
	}
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_broadcast(&backlog->changed);
	return is_queued ? NULL : error_no_memory();
}

void backlog_wait_until_done(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	while ((backlog->queued.count || !backlog->is_idle) && !backlog->is_closed)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	pthread_mutex_unlock(&backlog->lock);
}

void backlog_close(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->is_closed = true;
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_broadcast(&backlog->changed);
}

bool backlog_take(struct backlog *backlog, batch_list *batches)
{
	batch_list empty = *batches;

	pthread_mutex_lock(&backlog->lock);
	backlog->is_idle = true;
	pthread_cond_broadcast(&backlog->changed);
	while (!backlog->queued.count && !backlog->is_closed)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	backlog->is_idle = false;
	*batches = backlog->queued;
	backlog->queued = empty;
	pthread_mutex_unlock(&backlog->lock);
	return batches->count;
}

void backlog_give_back(struct backlog *backlog, struct buffer *batch)
{
	__atomic_sub_fetch(&backlog->bytes, batch->size, __ATOMIC_RELAXED);
	batch->size = 0;
	pthread_mutex_lock(&backlog->lock);

	bool is_kept = batch->capacity <= MAX_SPARE_SIZE && backlog->spare.count < MAX_SPARES &&
		       vec_push(&backlog->spare, *batch);

	pthread_mutex_unlock(&backlog->lock);
	if (!is_kept)
		buffer_free(batch);
	*batch = (struct buffer){ 0 };
}
