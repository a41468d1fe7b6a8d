#include "kernel/ring.h"

#include "kernel/syscalls.h"

static bool map(struct ring *ring, int fd, size_t size, int protection)
{
	size_t page = (size_t)getpagesize();
	void *start = sys_event_map_part(fd, 0, page + size, protection);

	if (start)
		*ring = (struct ring){ start, (const uint8_t *)start + page, size };
	return start;
}

bool ring_map(struct ring *ring, int fd, size_t size)
{
	return map(ring, fd, size, PROT_READ | PROT_WRITE);
}

bool ring_map_backward(struct ring *ring, int fd, size_t size)
{
	return map(ring, fd, size, PROT_READ);
}

static bool map_aux(struct ring *ring, int fd, size_t size, int protection)
{
	ring->control->aux_offset = (size_t)getpagesize() + ring->size;
	ring->control->aux_size = ring->aux_size = size;
	ring->aux = sys_event_map_part(fd, ring->control->aux_offset, size, protection);
	ring->overwrites_aux = !(protection & PROT_WRITE);
	return ring->aux;
}

bool ring_map_aux(struct ring *ring, int fd, size_t size)
{
	return map_aux(ring, fd, size, PROT_READ | PROT_WRITE);
}

bool ring_map_overwriting_aux(struct ring *ring, int fd, size_t size)
{
	return map_aux(ring, fd, size, PROT_READ);
}

void ring_unmap(struct ring *ring)
{
	if (ring->aux)
		sys_event_unmap((void *)TAKE(ring->aux), ring->aux_size);
	if (ring->control)
		sys_event_unmap(TAKE(ring->control), (size_t)getpagesize() + ring->size);
}

static void split(const uint8_t *area, size_t area_size, uint64_t position, size_t size,
		  struct sonde_bytes parts[2])
{
	size_t offset = position & (area_size - 1);

	parts[0] = (struct sonde_bytes){ area + offset, MIN(size, area_size - offset) };
	parts[1] = (struct sonde_bytes){ area, size - parts[0].size };
}

static void *copy_out(const struct ring *ring, uint64_t position, size_t size, void *to)
{
	struct sonde_bytes parts[2];

	split(ring->data, ring->size, position, size, parts);
	memcpy(mempcpy(to, parts[0].data, parts[0].size), parts[1].data, parts[1].size);
	return to;
}

const struct perf_event_header *ring_next(struct ring_pass *pass, struct ring_scratch *scratch)
{
	const struct ring *ring = pass->ring;
	uint64_t position = pass->next;

	if (position == pass->end)
		return NULL;

	const struct perf_event_header *record = ring_at(ring, position);

	pass->next += record->size;
	if ((position & (ring->size - 1)) + record->size <= ring->size)
		return record;
	return copy_out(ring, position, record->size, scratch);
}

void ring_aux_parts(const struct ring *ring, uint64_t position, uint64_t size,
		    struct sonde_bytes parts[2])
{
	split(ring->aux, ring->aux_size, position, MIN(size, ring->aux_size), parts);
}

bool ring_make_copy(struct ring *copy, size_t size)
{
	struct perf_event_mmap_page *control = calloc(1, sizeof *control + size);

	if (control)
		*copy = (struct ring){ control, (const uint8_t *)(control + 1), size };
	return control;
}

void ring_free_copy(struct ring *copy)
{
	free(TAKE(copy->control));
}

/* The head counts down, and points at the newest record. Going up from it leads to older ones. */
void ring_copy_backward(const struct ring *backward, uint64_t *last_head, struct ring *copy)
{
	uint8_t *end = (uint8_t *)(copy->control + 1) + copy->size;
	uint64_t head = ring_head(backward);
	size_t available = MIN(*last_head - head, backward->size), used = 0;

	if (copy->control->data_tail != copy->control->data_head)
		return;
	while (used < available) {
		const struct perf_event_header *header = ring_at(backward, head + used);
		size_t size = header->size;

		if (size < sizeof *header || size > available - used)
			break; /* the oldest is partly overwritten */
		copy_out(backward, head + used, size, end - used - size);
		/* A record that was being written when the pause began lands on the oldest ones. */
		if (used + size + (head - ring_head(backward)) > backward->size)
			break;
		used += size;
	}
	*last_head = head;
	copy->control->data_tail = copy->size - used;
	copy->control->data_head = copy->size;
}
