#include "record/deep/deep_stacks.h"

#include <sys/epoll.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "kernel/sampler.h"
#include "kernel/syscalls.h"
#include "record/deep/deep_records.h"

enum {
	/* The reader is woken at a quarter of it, and needs a few milliseconds to come. */
	SMALLEST_RING = MiB(8),
	LARGEST_RING = MiB(64),
	RING_PER_CPU = MiB(2),

	TRIAL_PERIOD_NS = 250 * 1000,
	LONGEST_TRIAL_NS = 100 * 1000 * 1000,
	SPINS_PER_LOOK = 1 << 16, /* at the clock, which is in the kernel and so not sampled */
};

static size_t ring_size(void)
{
	size_t size = SMALLEST_RING;

	while (size < MIN(RING_PER_CPU * (size_t)get_nprocs(), LARGEST_RING))
		size *= 2;
	return size;
}

/* Spins until the event has sampled us. Gives the time of that, or 0. */
static uint64_t sample_self(int event_fd, int program_fd)
{
	uint64_t deadline = clock_now(CLOCK_THREAD_CPUTIME_ID) + LONGEST_TRIAL_NS, time = 0;
	struct ring ring = { 0 };

	if (ring_map(&ring, event_fd, (size_t)getpagesize()) &&
	    !sys_event_ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, (uintptr_t)program_fd) &&
	    !sys_event_ioctl(event_fd, PERF_EVENT_IOC_ENABLE, 0)) {
		for (unsigned spins = 1; !ring_head(&ring); spins++)
			if (spins % SPINS_PER_LOOK == 0 &&
			    clock_now(CLOCK_THREAD_CPUTIME_ID) > deadline)
				break;
		sys_event_ioctl(event_fd, PERF_EVENT_IOC_DISABLE, 0);
		if (ring_head(&ring))
			time = *(const uint64_t *)ring_at(&ring, sizeof(struct perf_event_header));
	}
	ring_unmap(&ring);
	return time;
}

/*
 * Whether the program runs before or after a sample gets its time depends on the kernel's patches,
 * so it is tried. While its reach is 0, each run makes an entry. False if it does not work at all.
 */
static bool learn_order(struct deep_stacks *deep)
{
	struct perf_event_attr attr = dummy_attr();

	/* Other software events patch the kernel's hottest code, on which QEMU can hang. */
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = TRIAL_PERIOD_NS;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.sample_type = PERF_SAMPLE_TIME;

	int fd = sys_event_open(&attr, 0, ANY_CPU, -1, PERF_FLAG_FD_CLOEXEC);
	uint64_t time = fd < 0 ? 0 : sample_self(fd, deep->program.fd);
	const struct deep_entry *entry = deep_ring_oldest(&deep->program);

	sys_event_close(fd);
	if (!time || !entry)
		return false;
	deep->ring.runs_first = entry->time < time;
	*deep->program.tail = *deep->program.head;
	return entry->time != time; /* or the clock is too coarse to give an order */
}

static void *load(void *context)
{
	struct deep_stacks *deep = context;

	if (deep_program_load(&deep->program, ring_size()) && !learn_order(deep))
		deep_program_unload(&deep->program);
	return NULL;
}

static bool may_have_suitable_event(const struct record_options *options)
{
	vec_each(event, &options->events->list)
		if (deep_program_suits(event))
			return true;
	return !options->events->list.count;
}

/* Finding a sample's entry takes the program's clock, and a ring for each CPU. */
static bool is_wanted(const struct record_options *options)
{
	return options->stack_mode == STACKS_UNWOUND && !options->stack_size &&
	       options->has_clock && options->clock == CLOCK_MONOTONIC && !options->overwrite &&
	       !options->per_thread && may_have_suitable_event(options);
}

void deep_stacks_prepare(struct deep_stacks *deep, const struct record_options *options)
{
	if (is_wanted(options) && deep_program_may_load())
		deep->is_loading = pthread_create(&deep->loader, NULL, load, deep) == 0;
}

static void finish_loading(struct deep_stacks *deep)
{
	if (deep->is_loading)
		pthread_join(deep->loader, NULL);
	deep->is_loading = false;
}

/* By edges, as the ring is readable whenever it holds anything. */
static struct sonde_error *watch_ring(struct deep_stacks *deep, const struct sonde_sampler *sampler)
{
	deep->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	deep->sampler = sampler;
	if (deep->wake_fd < 0 || epoll_ctl(deep->wake_fd, EPOLL_CTL_ADD, deep->program.ring_fd,
					   &(struct epoll_event){ EPOLLIN | EPOLLET }))
		return error_errno("cannot watch the ring of deep stacks");
	return NULL;
}

static struct sonde_error *make_lists(struct deep_stacks *deep, const struct sonde_sampler *sampler)
{
	deep->ring.program = &deep->program;
	deep->program.shared->reach = SURE_STACK_ROOM;
	vec_each(ring, &sampler->rings)
		while ((int)deep->ring.lanes.count <= ring->cpu)
			TRY_ALLOC(vec_push(&deep->ring.lanes, (struct deep_lane){ 0 }));
	vec_each(event, &sampler->set.events.list) {
		bool suits = event->attr.sample_type & PERF_SAMPLE_STACK_USER &&
			     event->attr.sample_period && deep_program_suits(event);

		TRY_ALLOC(vec_push(&deep->has_program, suits));
		if (suits)
			deep->program.shared->reach =
				MIN(deep->program.shared->reach, event->attr.sample_stack_user);
	}
	return NULL;
}

struct sonde_error *deep_stacks_attach(struct deep_stacks *deep,
				       const struct sonde_sampler *sampler)
{
	size_t attached = 0;

	finish_loading(deep);
	if (!deep->program.object || !sampler)
		return NULL;
	TRY(make_lists(deep, sampler));
	vec_each(descriptor, &sampler->set.descriptors) {
		bool *has = &deep->has_program.items[descriptor->event];

		/* The kernel refuses the probes that have a PMU of their own. */
		*has = *has && !sys_event_ioctl(descriptor->fd, PERF_EVENT_IOC_SET_BPF,
						(uintptr_t)deep->program.fd);
		attached += *has;
	}
	if (attached)
		return watch_ring(deep, sampler);
	deep_program_unload(&deep->program);
	return NULL;
}

void deep_stacks_free(struct deep_stacks *deep)
{
	finish_loading(deep);
	if (deep->sampler)
		close_descriptor(&deep->wake_fd);
	deep_program_unload(&deep->program);
	vec_free(&deep->ring.lanes);
	vec_free(&deep->has_program);
}

int deep_stacks_fd(const struct deep_stacks *deep)
{
	return deep->sampler ? deep->wake_fd : -1;
}

void deep_stacks_acknowledge(struct deep_stacks *deep)
{
	epoll_wait(deep->wake_fd, &(struct epoll_event){ 0 }, 1, 0);
}

const struct deep_entry *deep_stacks_find(struct deep_stacks *deep,
					  const struct sonde_record *record, uint64_t sp)
{
	const struct sonde_sampler *sampler = deep->sampler;

	if (!sampler || !deep->has_program.items[record->event])
		return NULL;

	struct deep_query query = { (uint32_t)sampler->draining->cpu, (uint32_t)record->sample.tid,
				    record->sample.time, sp,
				    sampler->reported_lost + sampler->twin_samples };

	return deep_ring_find(&deep->ring, &query);
}

void deep_stacks_put(const struct deep_stacks *deep, const struct deep_entry *entry,
		     struct buffer *out)
{
	deep_copy_put_pages(out, &deep->program.shared->threads[entry->thread % DEEP_THREADS].hints,
			    entry->extent, (const void *)(entry + 1), deep_entry_pages(entry));
}

void deep_stacks_end_drain(struct deep_stacks *deep)
{
	if (deep->sampler)
		deep_ring_release(&deep->ring);
}
