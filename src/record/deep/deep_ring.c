#include "record/deep/deep_ring.h"

#include <linux/bpf.h>

/* An entry's sample counts as lost if an earlier drain has had samples this much later. */
#define LONGEST_SAMPLE_DELAY (20 * NS_PER_MS)

static const struct deep_entry *entry_at(const struct deep_program *program, uint64_t position)
{
	return (const void *)(program->entries + (position & (program->ring_size - 1)) +
			      BPF_RINGBUF_HDR_SZ);
}

/* Acquire: the kernel wrote the entry before it cleared the busy bit here. */
static uint32_t length_word(const struct deep_entry *entry)
{
	return __atomic_load_n((const uint32_t *)((const char *)entry - BPF_RINGBUF_HDR_SZ),
			       __ATOMIC_ACQUIRE);
}

static bool is_busy(const struct deep_entry *entry)
{
	return length_word(entry) & BPF_RINGBUF_BUSY_BIT;
}

static size_t size_of(const struct deep_entry *entry)
{
	return length_word(entry) & ~(uint32_t)(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
}

static uint64_t after(const struct deep_program *program, uint64_t position)
{
	return position + BPF_RINGBUF_HDR_SZ + size_of(entry_at(program, position));
}

static uint64_t head_of(const struct deep_program *program)
{
	return __atomic_load_n(program->head, __ATOMIC_ACQUIRE);
}

size_t deep_entry_pages(const struct deep_entry *entry)
{
	return (size_of(entry) - sizeof *entry) / sizeof(struct deep_page);
}

const struct deep_entry *deep_ring_oldest(const struct deep_program *program)
{
	return *program->tail == head_of(program) ? NULL : entry_at(program, *program->tail);
}

/* Whether it was made for a sample that is still to come. */
static bool is_later(const struct deep_ring *ring, const struct deep_entry *entry, uint64_t time)
{
	return (ring->runs_first ? entry->time : entry->time_before) >= time;
}

/* The CPU's last entry that is not of a later sample. */
static const struct deep_entry *advance(const struct deep_ring *ring, struct deep_lane *lane,
					const struct deep_query *query)
{
	const struct deep_program *program = ring->program;
	const struct deep_entry *found = NULL;
	bool passed_busy = false; /* which may turn out to be this CPU's next */

	for (uint64_t at = MAX(lane->next, *program->tail), head = head_of(program); at < head;) {
		const struct deep_entry *entry = entry_at(program, at);

		if (is_busy(entry))
			passed_busy = true;
		else if (entry->cpu == query->cpu && is_later(ring, entry, query->time))
			break;
		else if (entry->cpu == query->cpu)
			found = entry;
		at = after(program, at);
		if (!passed_busy)
			lane->next = at;
	}
	return found;
}

/* Whether no other sample, seen or not, lies between the entry and this one. */
static bool is_adjacent(const struct deep_ring *ring, const struct deep_lane *lane,
			const struct deep_entry *entry, const struct deep_query *query)
{
	if (ring->runs_first)
		return entry->time > lane->last_time && lane->drops == query->drops;
	return entry->time > query->time;
}

const struct deep_entry *deep_ring_find(struct deep_ring *ring, const struct deep_query *query)
{
	if (query->cpu >= ring->lanes.count)
		return NULL;

	struct deep_lane *lane = &ring->lanes.items[query->cpu];
	const struct deep_entry *entry = advance(ring, lane, query);
	/* A task that was forked before the program was attached has samples without runs. */
	bool belongs = entry && is_adjacent(ring, lane, entry, query) && entry->sp == query->sp &&
		       (!entry->tid || entry->tid == query->tid);

	lane->last_time = query->time;
	lane->drops = query->drops;
	ring->latest = MAX(ring->latest, query->time);
	return belongs ? entry : NULL;
}

static bool is_done(const struct deep_ring *ring, uint64_t position)
{
	const struct deep_entry *entry = entry_at(ring->program, position);

	if (is_busy(entry))
		return false;
	return entry->cpu >= ring->lanes.count ||
	       entry->time + LONGEST_SAMPLE_DELAY < ring->settled ||
	       !is_later(ring, entry, ring->lanes.items[entry->cpu].last_time);
}

void deep_ring_release(struct deep_ring *ring)
{
	const struct deep_program *program = ring->program;
	uint64_t tail = *program->tail;

	for (uint64_t head = head_of(program); tail < head && is_done(ring, tail);)
		tail = after(program, tail);
	__atomic_store_n(program->tail, tail, __ATOMIC_RELEASE);
	ring->settled = ring->latest;
}
