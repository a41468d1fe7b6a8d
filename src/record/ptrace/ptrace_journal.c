#include "record/ptrace/ptrace_journal.h"

#include "abi/sample.h"
#include "base/clock.h"

enum {
	MOST_WAITING = MiB(32), /* beyond that, samples lose their stacks */
};

/* Stands for `count` samples. Their registers, chain and stack follow it. */
struct sample_entry {
	struct perf_event_header header;
	size_t count;
	struct sonde_sample sample;
};

void journal_free(struct journal *journal)
{
	buffer_free(&journal->entries);
	buffer_free(&journal->collected);
}

/* Locks the journal, and gives the trailer of its next record. */
static struct sonde_sample begin(struct journal *journal, pid_t pid, pid_t tid)
{
	pthread_mutex_lock(&journal->lock);
	return (struct sonde_sample){ journal->id, .time = clock_now(journal->attr->clockid),
				      .pid = pid, .tid = tid };
}

void journal_put_task(struct journal *journal, uint32_t type, struct task_record task)
{
	struct buffer *out = &journal->entries;
	struct sonde_sample trailer = begin(journal, task.pid, task.tid);
	size_t start = record_begin(out, type, 0);

	put_bytes(out, &task, sizeof task);
	put_u64(out, trailer.time);
	trailer_encode(out, journal->attr, &trailer);
	record_end(out, start);
	pthread_mutex_unlock(&journal->lock);
}

void journal_put_comm(struct journal *journal, struct comm_record comm)
{
	struct sonde_sample trailer = begin(journal, comm.pid, comm.tid);

	comm_encode(&journal->entries, &comm, journal->attr, &trailer);
	journal->execs += comm.is_exec;
	pthread_mutex_unlock(&journal->lock);
}

void journal_put_mmap(struct journal *journal, const struct mmap_record *mmap)
{
	struct sonde_sample trailer = begin(journal, mmap->pid, mmap->tid);

	mmap_encode(&journal->entries, mmap, journal->attr, &trailer);
	pthread_mutex_unlock(&journal->lock);
}

static size_t register_bytes(const struct journal *journal)
{
	return (size_t)__builtin_popcountll(journal->attr->sample_regs_user) * sizeof(uint64_t);
}

void journal_put_samples(struct journal *journal, struct sonde_sample sample, size_t count)
{
	struct buffer *out = &journal->entries;

	sample.id = journal->id;
	sample.time = begin(journal, sample.pid, sample.tid).time;
	if (out->size > MOST_WAITING)
		sample.stack_room = sample.stack.size = 0;
	put_bytes(out, &(struct sample_entry){ { PERF_RECORD_SAMPLE }, count, sample },
		  sizeof(struct sample_entry));
	put_bytes(out, sample.user_registers.values, register_bytes(journal));
	put_bytes(out, sample.chain, sample.chain_length * sizeof *sample.chain);
	put_bytes(out, sample.stack.data, sample.stack.size);
	pthread_mutex_unlock(&journal->lock);
}

static void collect_samples(const struct journal *journal, struct cursor *entries,
			    struct backlog *backlog)
{
	struct sample_entry entry;
	struct sonde_sample *sample = &entry.sample;

	take_copy(entries, &entry, sizeof entry);
	sample->user_registers.values = take_bytes(entries, register_bytes(journal));
	sample->chain = take_array(entries, sample->chain_length, sizeof *sample->chain);
	sample->stack.data = take_bytes(entries, sample->stack.size);
	for (size_t i = 0; i < entry.count; i++) {
		if (sample->stack_room)
			backlog_put_sample(backlog, PERF_RECORD_MISC_USER, journal->attr, sample);
		else
			sample_encode(&backlog->filling, PERF_RECORD_MISC_USER, journal->attr,
				      sample);
	}
}

void journal_collect(struct journal *journal, struct backlog *backlog)
{
	pthread_mutex_lock(&journal->lock);

	struct buffer taken = journal->entries;

	journal->entries = journal->collected;
	backlog->execs = journal->execs;
	pthread_mutex_unlock(&journal->lock);

	backlog->filling.failed |= taken.failed;
	for (struct cursor entries = cursor_over(taken.data, taken.size);
	     cursor_left(&entries) && !taken.failed;) {
		const struct perf_event_header *record = (const void *)entries.pos;

		if (record->type == PERF_RECORD_SAMPLE)
			collect_samples(journal, &entries, backlog);
		else
			put_bytes(&backlog->filling, take_bytes(&entries, record->size),
				  record->size);
	}
	taken.size = 0;
	journal->collected = taken;
}
