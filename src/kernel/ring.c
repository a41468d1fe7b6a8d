#include "kernel/ring.h"

#include "kernel/syscalls.h"

bool ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page = (size_t)getpagesize();
	void *map = sys_event_map(fd, page + size);

	if (map)
		*ring = (struct ring){ map, (const uint8_t *)map + page, size };
	return map;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		sys_event_unmap(TAKE(ring->control), (size_t)getpagesize() + ring->size);
}

const struct perf_event_header *ring_next(struct ring_pass *pass, struct ring_scratch *scratch)
{
	if (pass->next == pass->end)
		return NULL;

	/* Sizes are multiples of 8, so the header itself never wraps. */
	const struct ring *ring = pass->ring;
	size_t offset = pass->next & (ring->size - 1);
	const struct perf_event_header *record = (const void *)(ring->data + offset);
	size_t before_end = ring->size - offset;

	pass->next += record->size;
	if (record->size <= before_end)
		return record;
	memcpy(mempcpy(scratch, record, before_end), ring->data, record->size - before_end);
	return (const void *)scratch;
}
