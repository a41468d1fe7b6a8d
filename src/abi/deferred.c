#include "abi/deferred.h"

#include "abi/sample.h"

/* The word that holds an attr's bit fields, and two that our kernel headers may lack. */
#define FLAGS_AT (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))
#define DEFER_CALLCHAIN BIT(38)
#define DEFER_OUTPUT BIT(39)

enum {
	MAX_HELD = MiB(64),
	MAX_JOINED = MiB(96),	 /* at once: each of many small samples may get a long chain */
	MAX_UNORDERED = KiB(64), /* for each thread */
};

/* A sample that waits. Its bytes follow, padded to 8. */
struct held {
	uint64_t cookie;
	uint32_t chain_at, chain_length;
	struct perf_event_header record;
};

struct waiter {
	struct buffer held;
	/* The latest chain. A sample may still follow it, before the thread leaves the kernel. */
	uint64_t cookie;
	struct buffer frames;
};

bool defers_chains(const struct catalog *catalog)
{
	vec_each(event, &catalog->events) {
		uint64_t flags;

		memcpy(&flags, (const char *)&event->attr + FLAGS_AT, sizeof flags);
		if (flags & DEFER_CALLCHAIN)
			return true;
	}
	return false;
}

void stop_deferring(struct perf_event_attr *attr)
{
	uint64_t flags;

	memcpy(&flags, (char *)attr + FLAGS_AT, sizeof flags);
	flags &= ~(DEFER_CALLCHAIN | DEFER_OUTPUT);
	memcpy((char *)attr + FLAGS_AT, &flags, sizeof flags);
}

static size_t held_size(const struct held *held)
{
	return offsetof(struct held, record) + align8(held->record.size);
}

static void put_record(struct buffer *out, const struct perf_event_header *record)
{
	put_bytes(out, record, record->size);
	put_repeated(out, 0, align8(record->size) - record->size);
}

/* Puts `frames`, which may be NULL, in the place of the cookie. */
static void put_joined(struct buffer *out, const struct held *held, const struct buffer *frames)
{
	const size_t word = sizeof(uint64_t);
	const char *bytes = (const char *)held + offsetof(struct held, record);
	size_t size = held->record.size, chain_end = held->chain_at + held->chain_length * word;
	size_t room = RECORD_MAX_SIZE + word - align8(size);
	size_t added = frames ? MIN(frames->size, room) : 0;
	size_t start = record_begin(out, PERF_RECORD_SAMPLE, held->record.misc);

	put_bytes(out, bytes + sizeof held->record, held->chain_at - word - sizeof held->record);
	put_u64(out, held->chain_length - 1 + added / word);
	put_bytes(out, bytes + held->chain_at, (held->chain_length - 2) * word);
	put_u64(out, frames ? PERF_CONTEXT_USER : CONTEXT_USER_DEFERRED);
	put_bytes(out, frames ? frames->data : NULL, added);
	put_bytes(out, bytes + chain_end, size - chain_end);
	record_end(out, start);
}

/* Gives out the samples that have the waiter's cookie, and the others too unless they may wait. */
static void release(struct deferred *deferred, struct waiter *waiter, bool others_may_wait,
		    struct buffer *out)
{
	size_t kept = 0;

	for (size_t at = 0, size; at < waiter->held.size; at += size) {
		const struct held *held = (const void *)(waiter->held.data + at);

		size = held_size(held);
		if (held->cookie == waiter->cookie && out->size < MAX_JOINED) {
			put_joined(out, held, &waiter->frames);
		} else if (held->cookie != waiter->cookie && others_may_wait) {
			memmove(waiter->held.data + kept, held, size);
			kept += size;
		} else {
			put_joined(out, held, NULL);
			deferred->lost++;
		}
	}
	deferred->held_bytes -= waiter->held.size - kept;
	waiter->held.size = kept;
}

static struct sonde_error *get_waiter(struct deferred *deferred, int32_t tid,
				      struct waiter **waiter)
{
	struct table_slot *slot = table_insert(&deferred->threads, (uint32_t)tid);

	TRY_ALLOC(slot && (slot->pointer || (slot->pointer = calloc(1, sizeof **waiter))));
	*waiter = slot->pointer;
	return NULL;
}

static void free_waiter(struct waiter *waiter)
{
	if (!waiter)
		return;
	buffer_free(&waiter->held);
	buffer_free(&waiter->frames);
	free(waiter);
}

static struct sonde_error *hold(struct deferred *deferred, const struct perf_event_header *record,
				const struct sonde_sample *sample, struct buffer *out)
{
	struct held held = { sample->chain[sample->chain_length - 1],
			     (uint32_t)((const char *)sample->chain - (const char *)record),
			     (uint32_t)sample->chain_length, *record };
	struct waiter *waiter;

	TRY(get_waiter(deferred, sample->tid, &waiter));
	TRY_ALLOC(buffer_room(&waiter->held, held_size(&held)));
	put_bytes(&waiter->held, &held, offsetof(struct held, record));
	put_record(&waiter->held, record);
	deferred->held_bytes += held_size(&held);
	if (held.cookie == waiter->cookie)
		release(deferred, waiter, waiter->held.size < MAX_UNORDERED, out);
	return deferred->held_bytes > MAX_HELD ? deferred_flush(deferred, out) : NULL;
}

static struct sonde_error *on_chain(struct deferred *deferred, struct cursor body,
				    const struct sonde_sample *trailer, struct buffer *out)
{
	uint64_t cookie = take_u64(&body), count = take_u64(&body);
	const void *frames = take_array(&body, count, sizeof(uint64_t));
	struct waiter *waiter;

	if (body.overrun)
		return NULL;
	TRY(get_waiter(deferred, trailer->tid, &waiter));
	waiter->cookie = cookie;
	waiter->frames.size = 0;
	put_bytes(&waiter->frames, frames, count * sizeof(uint64_t));
	TRY(buffer_check(&waiter->frames));

	/* A thread's chains come in the order of its samples, so one that is skipped is lost. */
	bool is_ordered = trailer->time && trailer->tid != -1;

	release(deferred, waiter, !is_ordered && waiter->held.size < MAX_UNORDERED, out);
	return NULL;
}

static void on_exit_of_thread(struct deferred *deferred, struct cursor body, struct buffer *out)
{
	struct task_record task;

	take_copy(&body, &task, sizeof task);

	struct waiter *waiter = table_pointer(&deferred->threads, (uint32_t)task.tid);

	if (!waiter)
		return;
	release(deferred, waiter, false, out);
	table_remove(&deferred->threads, (uint32_t)task.tid);
	free_waiter(waiter);
}

struct sonde_error *deferred_add(struct deferred *deferred, const struct catalog *catalog,
				 const struct perf_event_header *record, struct buffer *out)
{
	const struct catalog_event *event = catalog_owner(catalog, record);
	struct sonde_sample sample;

	if (!event || !sample_decode(&event->attr, record, &sample))
		return NULL;
	if (record->type == PERF_RECORD_EXIT)
		on_exit_of_thread(deferred, record_body(record), out);
	if (record->type == RECORD_DEFERRED_CHAIN)
		TRY(on_chain(deferred, record_body(record), &sample, out));
	else if (sample.chain_length >= 2 &&
		 sample.chain[sample.chain_length - 2] == CONTEXT_USER_DEFERRED)
		TRY(hold(deferred, record, &sample, out));
	else
		put_record(out, record);
	return buffer_check(out);
}

struct sonde_error *deferred_flush(struct deferred *deferred, struct buffer *out)
{
	table_each(slot, &deferred->threads)
		if (slot->pointer)
			release(deferred, slot->pointer, false, out);
	return buffer_check(out);
}

void deferred_free(struct deferred *deferred)
{
	table_each(slot, &deferred->threads)
		free_waiter(slot->pointer);
	table_free(&deferred->threads);
}
