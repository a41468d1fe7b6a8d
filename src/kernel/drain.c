/* Hands out the records in a sampler's rings. Nothing here allocates, or takes a blocking lock. */
#include <sched.h>

#include "base/clock.h"
#include "kernel/sampler.h"
#include "kernel/syscalls.h"

enum drain_state {
	DRAINING = 1 << 0,
	DRAIN_AGAIN = 1 << 1, /* a call came meanwhile, and left its work to the one that drains */
};

enum {
	/* Space goes back in steps, as each one takes a cache line away from the kernel. */
	RELEASES_PER_LAP = 16,
};

struct drain {
	struct sonde_sampler *sampler;
	sonde_record_handler *handle; /* NULL if handle_batch is set */
	sonde_batch_handler *handle_batch;
	void *context;
	size_t delivered;
	bool was_stopped;
	bool may_start_run; /* the last record was a sample, and all samples are like it */
	struct sonde_record record;
};

static const struct perf_event_attr *attr_of(const struct sonde_sampler *sampler, size_t event)
{
	return &sampler->set.events.list.items[event].attr;
}

static size_t event_of(const struct sonde_sampler *sampler, const struct perf_event_header *header)
{
	const struct table_slot *slot =
		sampler->set.events.list.count > 1
			? table_find(&sampler->event_by_id, record_id(attr_of(sampler, 0), header))
			: NULL;

	return slot ? slot->number : 0;
}

bool sampler_may_have_dropped(const struct sonde_sampler *sampler)
{
	if (!*sampler->is_ours) /* a child has no rings to look at */
		return true;
	vec_each(ring, &sampler->rings)
		if (ring_is_crowded(&ring->ring) || load_relaxed(ring->may_have_dropped))
			return true;
	return false;
}

static void give_back(struct sampler_ring *ring, uint64_t until)
{
	if (ring_is_crowded(&ring->ring))
		store_relaxed(ring->may_have_dropped, true);
	ring_release(&(struct ring_pass){ &ring->ring, until });
}

void sampler_hold_space(struct sonde_sampler *sampler)
{
	vec_each(ring, &sampler->rings)
		ring->holds_space = true;
}

/* Past 3/8 of a ring, too little is left for the next watermark and the wait for its reader. */
bool sampler_holds_much(const struct sonde_sampler *sampler)
{
	vec_each(ring, &sampler->rings)
		if (ring->holds_space &&
		    ring->held_until - ring->ring.control->data_tail > ring->ring.size / 8 * 3)
			return true;
	return false;
}

void sampler_release_space(struct sonde_sampler *sampler)
{
	vec_each(ring, &sampler->rings)
		if (ring->holds_space)
			give_back(ring, ring->held_until);
}

static struct ring_pass begin_pass(const struct sampler_ring *ring)
{
	struct ring_pass pass = ring_begin(&ring->ring);

	pass.next = MAX(pass.next, ring->held_until);
	return pass;
}

static void release(struct drain_lane *lane)
{
	uint64_t drained = lane->ring->drained + lane->samples;

	store_relaxed(lane->ring->drained, drained);
	/* Before the tail: whoever counts samples checks this last, to see if it was overtaken. */
	__atomic_store_n(&lane->ring->progress, lane->pass.next << 32 | (uint32_t)drained,
			 __ATOMIC_SEQ_CST);
	if (lane->ring->holds_space)
		lane->ring->held_until = lane->pass.next;
	else
		give_back(lane->ring, lane->pass.next);
	lane->samples = 0;
}

static void hand_over(struct drain *drain)
{
	const struct sonde_record *record = &drain->record;

	drain->was_stopped = drain->handle ? !drain->handle(drain->context, record)
					   : !drain->handle_batch(drain->context, &record, 1);
	drain->delivered++;
}

/* False if the sample is beyond stop_after. */
static bool spend_budget(struct sonde_sampler *sampler)
{
	uint64_t end = load_relaxed(sampler->budget_end);

	if (sampler->delivered + 1 == end) {
		sonde_sampler_disable(sampler);
		if (__atomic_load_n(&sampler->budget_end, __ATOMIC_SEQ_CST) != end)
			sonde_sampler_enable(sampler); /* we have undone somebody's renewal */
		/* What came before that took hold must not count towards a later budget. */
		__atomic_or_fetch(&sampler->drain_state, DRAIN_AGAIN, __ATOMIC_RELAXED);
	}
	return sampler->delivered < end;
}

static void take_sample(struct drain *drain, struct drain_lane *lane)
{
	struct sonde_sampler *sampler = drain->sampler;
	const struct sonde_record *record = &drain->record;
	size_t twin_lane =
		record->event * sampler->rings.count + (size_t)(lane->ring - sampler->rings.items);

	lane->samples++;
	if (twins_is_second(&sampler->twins, &record->sample, twin_lane)) {
		store_relaxed(sampler->twin_samples, sampler->twin_samples + 1);
		return;
	}
	if (sampler->options.stop_after && !sampler->kernel_counts_down && !spend_budget(sampler)) {
		store_relaxed(sampler->excess_samples, sampler->excess_samples + 1);
		return;
	}
	drain->may_start_run = sampler->word_map.record_size && !sampler->twins.lane_count;
	store_relaxed(sampler->delivered, sampler->delivered + 1);
	hand_over(drain);
}

/* The kernel disables an event that runs out of room in its AUX area. */
static void resume_aux(struct sonde_sampler *sampler)
{
	if (load_relaxed(sampler->is_enabled))
		event_set_control(&sampler->set, PERF_EVENT_IOC_ENABLE, 0);
}

static void take_aux(struct drain *drain, const struct ring *ring)
{
	struct cursor body = record_body(drain->record.header);
	uint64_t offset = take_u64(&body), size = take_u64(&body), flags = take_u64(&body);

	if (!ring->overwrites_aux)
		ring_aux_parts(ring, offset, size, drain->record.aux);
	hand_over(drain);
	memset(drain->record.aux, 0, sizeof drain->record.aux);
	ring_release_aux(ring, offset + size);
	if (flags & PERF_AUX_FLAG_TRUNCATED)
		resume_aux(drain->sampler);
}

/* Data whose record found the ring full would fill the area, and be a reason to wake, for ever. */
static void skip_unannounced_aux(struct sonde_sampler *sampler, const struct sampler_ring *ring)
{
	if (ring_keeps_aux(&ring->ring) && ring_aux_tail(&ring->ring) < ring->aux_head_at_drain) {
		ring_release_aux(&ring->ring, ring->aux_head_at_drain);
		resume_aux(sampler);
	}
}

static void take_other(struct drain *drain)
{
	struct sonde_sampler *sampler = drain->sampler;
	const struct perf_event_header *header = drain->record.header;
	struct cursor body = record_body(header);
	struct task_record task;

	if (header->type == PERF_RECORD_LOST)
		store_relaxed(sampler->reported_lost, sampler->reported_lost + lost_count(header));
	if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
		take_copy(&body, &task, sizeof task);
		twins_forget(&sampler->twins, task.tid);
		if (header->type == PERF_RECORD_FORK)
			fork_guard_protect(&sampler->fork_guard, task.parent_tid);
		else
			fork_guard_forget(&sampler->fork_guard, task.tid);
	}
	hand_over(drain);
}

static void take_one(struct drain *drain, struct drain_lane *lane)
{
	struct sonde_record *record = &drain->record;

	drain->sampler->draining = lane->ring;
	record->header = ring_next(&lane->pass, &drain->sampler->scratch);
	record->event = event_of(drain->sampler, record->header);
	sample_decode(attr_of(drain->sampler, record->event), record->header, &record->sample);
	drain->may_start_run = false;
	if (record->header->type == PERF_RECORD_SAMPLE)
		take_sample(drain, lane);
	else if (record->header->type == PERF_RECORD_AUX && lane->ring->ring.aux)
		take_aux(drain, &lane->ring->ring);
	else
		take_other(drain);
}

/* These two hand over the samples that start at `first`, and return how many. */
static size_t hand_over_each(struct drain *drain, const void *first, size_t most)
{
	struct word_map_sink sink = { drain->handle, drain->context };
	size_t count =
		word_map_stream(&drain->sampler->word_map, first, most, &drain->record, &sink);

	drain->was_stopped = sink.has_stopped;
	return count;
}

static size_t hand_over_batch(struct drain *drain, const void *first, size_t most)
{
	struct sonde_sampler *sampler = drain->sampler;

	for (size_t i = sampler->run_pointers[0] ? RUN_LENGTH : 0; i < RUN_LENGTH; i++) {
		sampler->run[i] = drain->record;
		sampler->run_pointers[i] = &sampler->run[i];
	}

	size_t count =
		word_map_apply(&sampler->word_map, first, MIN(most, RUN_LENGTH), sampler->run);

	drain->was_stopped =
		count && !drain->handle_batch(drain->context, sampler->run_pointers, count);
	return count;
}

/* The fast path: further samples of the same size, that lie in one piece before `limit`. */
static bool take_run(struct drain *drain, struct drain_lane *lane, uint64_t limit)
{
	struct sonde_sampler *sampler = drain->sampler;
	const struct ring *ring = lane->pass.ring;
	const void *first = ring_at(ring, lane->pass.next);
	size_t room =
		MIN(limit - lane->pass.next, ring->size - (lane->pass.next & (ring->size - 1)));
	size_t size = sampler->word_map.record_size;
	size_t count = drain->handle ? hand_over_each(drain, first, room / size)
				     : hand_over_batch(drain, first, room / size);

	drain->delivered += count;
	lane->samples += count;
	lane->pass.next += count * size;
	store_relaxed(sampler->delivered, sampler->delivered + count);
	return count;
}

static bool has_records(const struct drain_lane *lane)
{
	return lane->pass.next != lane->pass.end;
}

static void drain_ring(struct drain *drain, struct sampler_ring *ring)
{
	struct drain_lane lane = { ring, begin_pass(ring) };

	while (has_records(&lane) && !drain->was_stopped) {
		uint64_t limit =
			MIN(lane.pass.end, lane.pass.next + ring->ring.size / RELEASES_PER_LAP);

		while (lane.pass.next < limit && !drain->was_stopped) {
			take_one(drain, &lane);
			while (drain->may_start_run && lane.pass.next < limit &&
			       !drain->was_stopped)
				drain->may_start_run = take_run(drain, &lane, limit);
		}
		release(&lane);
	}
}

static void peek_time(struct sonde_sampler *sampler, struct drain_lane *lane)
{
	struct ring_pass ahead = lane->pass;
	const struct perf_event_header *header = ring_next(&ahead, &sampler->scratch);

	lane->time = record_time(attr_of(sampler, event_of(sampler, header)), header);
}

/* Restores the heap, in which the lane with the oldest record is first, below `at`. */
static void sift_down(struct drain_lane *heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		struct drain_lane parent = heap[at];

		child += child + 1 < count && heap[child + 1].time < heap[child].time;
		if (parent.time <= heap[child].time)
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/*
 * While one ring's head is read, another can get an older record. So all heads are read twice.
 * What the first reading saw is delivered, and before each such record, all older ones of the
 * second.
 */
static void drain_in_order(struct drain *drain)
{
	struct sonde_sampler *sampler = drain->sampler;
	struct drain_lane *heap = sampler->lanes.items;
	size_t count = 0, unfinished = 0;

	for (size_t i = 0; i < sampler->rings.count; i++)
		heap[i].required = ring_begin(&sampler->rings.items[i].ring).end;
	for (size_t i = 0; i < sampler->rings.count; i++) {
		struct sampler_ring *ring = &sampler->rings.items[i];

		heap[count] =
			(struct drain_lane){ ring, begin_pass(ring), .required = heap[i].required };
		unfinished += heap[count].pass.next < heap[count].required;
		if (has_records(&heap[count]))
			peek_time(sampler, &heap[count++]);
	}
	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (unfinished && !drain->was_stopped) {
		take_one(drain, heap);
		unfinished -= heap->pass.next == heap->required;
		if (has_records(heap)) {
			peek_time(sampler, heap);
		} else {
			release(heap);
			*heap = heap[--count];
		}
		sift_down(heap, count, 0);
	}
	for (size_t i = 0; i < count; i++)
		release(&heap[i]);
}

static void drain_once(struct drain *drain)
{
	struct sonde_sampler *sampler = drain->sampler;
	uint64_t now = sampler->options.max_latency_ns ? clock_now(CLOCK_MONOTONIC) : 0;

	/* The kernel writes an AUX record before it moves the area's head. */
	vec_each(ring, &sampler->rings)
		if (ring->ring.aux)
			ring->aux_head_at_drain = ring_aux_head(&ring->ring);
	if (sampler->options.flags & SONDE_ORDERED && sampler->rings.count > 1)
		drain_in_order(drain);
	else
		vec_each(ring, &sampler->rings)
			drain_ring(drain, ring);
	if (drain->was_stopped)
		return;
	store_relaxed(sampler->empty_at, now);
	vec_each(ring, &sampler->rings)
		skip_unannounced_aux(sampler, ring);
}

static bool try_lock(struct sonde_sampler *sampler, unsigned also)
{
	return !(__atomic_fetch_or(&sampler->drain_state, DRAINING | also, __ATOMIC_ACQ_REL) &
		 DRAINING);
}

void drain_lock(struct sonde_sampler *sampler)
{
	while (!try_lock(sampler, 0))
		sched_yield();
}

void drain_unlock(struct sonde_sampler *sampler)
{
	__atomic_store_n(&sampler->drain_state, 0, __ATOMIC_RELEASE);
}

/* Takes over the lock, and gives it up only when nobody has asked for another pass. */
static size_t drain_locked(struct drain drain)
{
	struct sonde_sampler *sampler = drain.sampler;
	int saved_errno = errno;
	unsigned alone;

	do {
		alone = DRAINING;
		__atomic_exchange_n(&sampler->drain_state, alone, __ATOMIC_ACQ_REL);
		drain_once(&drain);
	} while (!drain.was_stopped &&
		 !__atomic_compare_exchange_n(&sampler->drain_state, &alone, 0, false,
					      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
	if (drain.was_stopped)
		drain_unlock(sampler);
	errno = saved_errno;
	return drain.delivered;
}

static size_t drain_unless_busy(struct drain drain)
{
	return *drain.sampler->is_ours && try_lock(drain.sampler, DRAIN_AGAIN) ? drain_locked(drain)
									       : 0;
}

size_t sonde_sampler_drain(struct sonde_sampler *sampler, sonde_record_handler *handle,
			   void *context)
{
	return drain_unless_busy((struct drain){ sampler, handle, .context = context });
}

size_t sonde_sampler_drain_batches(struct sonde_sampler *sampler, sonde_batch_handler *handle,
				   void *context)
{
	return drain_unless_busy(
		(struct drain){ sampler, .handle_batch = handle, .context = context });
}

size_t sonde_sampler_flush(struct sonde_sampler *sampler, sonde_record_handler *handle,
			   void *context)
{
	if (!*sampler->is_ours)
		return 0;
	drain_lock(sampler);
	return drain_locked((struct drain){ sampler, handle, .context = context });
}

static bool has_unread_copies(const struct sonde_sampler *sampler)
{
	vec_each(ring, &sampler->rings)
		if (ring->backward.control &&
		    ring->ring.control->data_tail != ring_head(&ring->ring))
			return true;
	return false;
}

size_t sonde_sampler_snapshot(struct sonde_sampler *sampler, sonde_record_handler *handle,
			      void *context)
{
	struct drain drain = { sampler, handle, .context = context };

	if (!*sampler->is_ours)
		return 0;
	drain_lock(sampler);
	if (has_unread_copies(sampler)) /* a handler stopped the last snapshot */
		drain_once(&drain);
	vec_each(ring, &sampler->rings) {
		if (!ring->backward.control)
			continue;
		/* Samples that come during the pause are counted as lost. */
		store_relaxed(ring->may_have_dropped, true);
		sys_event_ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
		ring_copy_backward(&ring->backward, &ring->copied_until, &ring->ring);
		sys_event_ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	}
	return drain_locked(drain);
}
