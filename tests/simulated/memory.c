/* The system calls that map rings and AUX areas. Overwriting rings are not simulated. */
#include <sys/syscall.h>

#include "base/vec.h"
#include "kernel/probe.h"
#include "kernel/syscalls.h"
#include "simulated.h"

enum {
	ROOMY_RING = MiB(4), /* the real ring should never be the one that overflows */
};

static VEC(struct sim_ring *) rings;

static void *refuse(int code)
{
	errno = code;
	return NULL;
}

static size_t page(void)
{
	return (size_t)getpagesize();
}

static bool map_real(struct ring *ring, int fd, size_t size)
{
	uint8_t *start = mmap(NULL, page() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start != MAP_FAILED)
		*ring = (struct ring){ (void *)start, start + page(), size };
	return start != MAP_FAILED;
}

static void unmap(struct ring *ring)
{
	if (ring->control)
		munmap(TAKE(ring->control), page() + ring->size);
}

static uint8_t *new_memory(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		abort();
	return start;
}

static struct ring new_shown_ring(size_t size)
{
	uint8_t *start = new_memory(page() + size);
	struct ring ring = { (void *)start, start + page(), size };

	*ring.control = (struct perf_event_mmap_page){
		.cap_bit0_is_deprecated = 1,
		.cap_user_time = 1,
		.cap_user_time_zero = 1,
		.cap_user_time_short = 1,
		.time_shift = COUNTER_SHIFT,
		.time_mult = NS_PER_COUNT << COUNTER_SHIFT,
		.time_zero = COUNTER_START,
		.time_mask = BIT(56) - 1,
		.data_offset = page(),
		.data_size = size,
	};
	return ring;
}

static void *map_ring(struct sim_event *event, size_t size)
{
	const struct perf_event_attr *attr = &event->attr;
	AUTO_FREE struct sim_ring *ring = calloc(1, sizeof *ring);

	if (event->ring || size & (size - 1))
		return refuse(EINVAL);
	if (!ring || !vec_reserve(&rings, 1) ||
	    !map_real(&ring->real, event->real_fd, geteuid() ? size : MAX(size, ROOMY_RING)))
		return NULL;
	ring->shown = new_shown_ring(size);
	ring->watermark = attr->watermark ? MIN(attr->wakeup_watermark, size) : 0;
	ring->next_wakeup = ring->watermark = ring->watermark ?: size / 2;
	rings.items[rings.count++] = event->ring = TAKE(ring);
	pump_watch(event);
	return event->ring->shown.control;
}

static bool charge(struct ring *ring, size_t size)
{
	struct perf_event_attr attr = dummy_attr();
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	return map_real(ring, fd, size);
}

static void *map_aux(struct sim_event *event, size_t offset, size_t size, bool overwrites)
{
	struct sim_ring *ring = event->ring;

	if (!ring || ring->shown.aux || offset < page() + ring->shown.size ||
	    offset != ring->shown.control->aux_offset || size != ring->shown.control->aux_size ||
	    size % page() || size & (size - 1))
		return refuse(EINVAL);
	if (!event->pmu || !event->pmu->driver->has_aux)
		return refuse(EOPNOTSUPP);
	if (size < 2 * page() ||
	    (event->pmu->driver->takes_aux && !event->pmu->driver->takes_aux(event)))
		return refuse(ENOMEM);
	if (!charge(&ring->aux_charge, size))
		return NULL;
	ring->aux_watermark = MIN(event->attr.aux_watermark, size) ?: size / 2;
	ring->shown.aux_size = size;
	ring->shown.overwrites_aux = overwrites;
	ring->shown.aux = new_memory(size);
	return (void *)ring->shown.aux;
}

void *sys_event_map_part(int fd, size_t offset, size_t size, int protection)
{
	HOLD_KERNEL_LOCK;
	struct sim_event *event = event_by_fd(fd);

	if (!event)
		return refuse(EBADF);
	if (offset)
		return map_aux(event, offset, size, !(protection & PROT_WRITE));
	return protection & PROT_WRITE ? map_ring(event, size - page()) : refuse(ENOSYS);
}

static void detach_events(const struct sim_ring *ring)
{
	each_event(event)
		if (event->ring == ring)
			event->ring = NULL;
}

void sys_event_unmap(void *map, size_t size)
{
	HOLD_KERNEL_LOCK;

	for (size_t i = rings.count; i--;) {
		struct sim_ring *ring = rings.items[i];

		if (map == ring->shown.aux) {
			ring->shown.aux = NULL;
			unmap(&ring->aux_charge);
		} else if (map == ring->shown.control) {
			detach_events(ring);
			unmap(&ring->real);
			free(ring);
			vec_remove(&rings, i, 1);
		}
	}
	munmap(map, size);
}
