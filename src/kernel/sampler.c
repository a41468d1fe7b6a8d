#include "kernel/sampler.h"

#include <poll.h>
#include <sys/epoll.h>

#include "kernel/diagnose.h"
#include "kernel/fork_guard.h"
#include "kernel/ring.h"
#include "kernel/syscalls.h"
#include "kernel/tasks.h"
#include "kernel/twins.h"

enum {
	ALL_TASKS = -1,
	MAX_ATTACH_PASSES = 4,
};

/* Its owner is a dummy event on our own thread, which unlike a target's never hangs up. */
struct cpu_ring {
	int cpu, owner_fd;
	struct ring ring;
};

struct descriptor {
	int fd;
	bool is_tracker;
	size_t event; /* 0 for a tracker */
	uint64_t id;
};

struct sampler {
	struct sonde_events *events;
	struct sampler_options options;
	struct perf_event_attr tracker;
	VEC(struct cpu_ring) rings;
	VEC(struct descriptor) descriptors;
	size_t hung_up; /* how many of the first descriptors are known to have lost their tasks */
	int epoll_fd;
	struct fork_guard fork_guard;
	struct twins twins;
	struct ring_scratch scratch;
};

/* Events can share a ring only if they share a clock. */
static struct perf_event_attr companion_attr(const struct sampler *sampler)
{
	const struct perf_event_attr *first = &sampler->events->list.items->attr;
	struct perf_event_attr attr = dummy_attr();

	attr.use_clockid = first->use_clockid;
	attr.clockid = first->clockid;
	return attr;
}

static struct perf_event_attr tracker_attr(const struct sampler *sampler)
{
	const struct sampler_options *options = &sampler->options;
	struct perf_event_attr attr = companion_attr(sampler);

	attr.sample_type = sampler->events->list.items->attr.sample_type & TRAILER_FIELDS;
	attr.sample_id_all = 1;
	attr.read_format = options->abilities.lost_counts ? FORMAT_LOST : 0;
	attr.comm = attr.comm_exec = attr.task = attr.mmap = attr.mmap2 = 1;
	attr.mmap_data = options->track_data_mappings;
	attr.build_id = options->abilities.build_ids;
	attr.inherit = options->inherit;
	attr.disabled = attr.enable_on_exec = options->track_on_exec;
	if (options->inherit && options->abilities.inherited_read)
		attr.sample_type |= PERF_SAMPLE_READ; /* fork_guard.h says why */
	return attr;
}

static struct sonde_error *add_ring(struct sampler *sampler, int cpu)
{
	const struct sampler_options *options = &sampler->options;
	struct perf_event_attr attr = companion_attr(sampler);

	attr.watermark = 1;
	attr.wakeup_watermark = options->watermark;
	TRY_ALLOC(vec_push(&sampler->rings, (struct cpu_ring){ cpu, -1 }));

	struct cpu_ring *ring = &sampler->rings.items[sampler->rings.count - 1];

	ring->owner_fd = sys_event_open(&attr, 0, cpu, -1, 0);
	if (ring->owner_fd < 0)
		return error_wrap(diagnose_open(&attr, 0, cpu, errno), "cannot make a ring");
	if (!ring_map(&ring->ring, ring->owner_fd, options->ring_size))
		return diagnose_map(options->ring_size, cpus_count(&options->cpus), errno);
	if (epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, ring->owner_fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return error_errno("cannot watch a ring");
	return NULL;
}

static struct sonde_error *add_rings(struct sampler *sampler)
{
	sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll_fd < 0)
		return error_errno("cannot watch the rings");
	cpus_each(cpu, &sampler->options.cpus)
		TRY(add_ring(sampler, cpu));
	return NULL;
}

struct sonde_error *sampler_new(struct sonde_events *events, const struct sampler_options *options,
				struct sampler **sampler)
{
	TRY_ALLOC(*sampler = calloc(1, sizeof **sampler));
	(*sampler)->events = events;
	(*sampler)->options = *options;
	(*sampler)->tracker = tracker_attr(*sampler);
	if (options->inherit && !options->abilities.inherited_read)
		fork_guard_arm(&(*sampler)->fork_guard, events);

	struct sonde_error *error = add_rings(*sampler);

	if (error)
		sampler_free(TAKE(*sampler));
	return error;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	fork_guard_free(&sampler->fork_guard);
	twins_free(&sampler->twins);
	vec_each(descriptor, &sampler->descriptors)
		sys_event_close(descriptor->fd);
	vec_each(ring, &sampler->rings) {
		ring_unmap(&ring->ring);
		sys_event_close(ring->owner_fd);
	}
	vec_free(&sampler->descriptors);
	vec_free(&sampler->rings);
	close_descriptor(&sampler->epoll_fd);
	free(sampler);
}

/* Takes over descriptor.fd, even on failure. */
static struct sonde_error *adopt(struct sampler *sampler, struct descriptor descriptor,
				 const struct cpu_ring *ring)
{
	struct sonde_error *error = NULL;

	if (sys_event_ioctl(descriptor.fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring->owner_fd) ||
	    sys_event_ioctl(descriptor.fd, PERF_EVENT_IOC_ID, (uintptr_t)&descriptor.id))
		error = error_errno("cannot join an event to its ring");
	else if (!vec_push(&sampler->descriptors, descriptor))
		error = error_no_memory();
	if (error)
		sys_event_close(descriptor.fd);

	size_t lane =
		descriptor.event * sampler->rings.count + (size_t)(ring - sampler->rings.items);

	return error ?: twins_add_id(&sampler->twins, descriptor.id, lane);
}

/* Makes the event ask for less, where its modifiers allow that. False if it cannot. */
static bool relax(struct sonde_events *events, size_t index)
{
	struct event *event = &events->list.items[index];
	size_t leader = event->leader;

	if (event->most_precise && event->attr.precise_ip) {
		event->attr.precise_ip--;
		return true;
	}
	if (!event->weak_group || leader == index)
		return false;
	for (size_t i = index; i < events->list.count && events->list.items[i].leader == leader;
	     i++)
		events->list.items[i].leader = i;
	return true;
}

/* `leader_fd` carries a group's leader from one call to the next. */
static struct sonde_error *open_event(struct sampler *sampler, size_t index, pid_t tid,
				      const struct cpu_ring *ring, int *leader_fd)
{
	struct event *event = &sampler->events->list.items[index];

	for (;;) {
		bool leads = event->leader == index;

		event->attr.inherit = sampler->options.inherit;
		event->attr.disabled = leads;
		event->attr.enable_on_exec = leads && sampler->options.sample_on_exec;

		int fd = sys_event_open(&event->attr, tid, ring->cpu, leads ? -1 : *leader_fd, 0);
		int code = errno;

		if (fd >= 0) {
			*leader_fd = leads ? fd : *leader_fd;
			return adopt(sampler, (struct descriptor){ .fd = fd, .event = index },
				     ring);
		}
		if (code == ESRCH || code == EMFILE || !relax(sampler->events, index))
			return error_wrap(diagnose_open(&event->attr, tid, ring->cpu, code),
					  "cannot open %s", event->name);
	}
}

static struct sonde_error *open_tracker(struct sampler *sampler, pid_t tid,
					const struct cpu_ring *ring)
{
	int fd = sys_event_open(&sampler->tracker, tid, ring->cpu, -1, 0);

	if (fd < 0)
		return error_wrap(diagnose_open(&sampler->tracker, tid, ring->cpu, errno),
				  "cannot follow the target");
	return adopt(sampler, (struct descriptor){ .fd = fd, .is_tracker = true }, ring);
}

struct sonde_error *sampler_attach_thread(struct sampler *sampler, pid_t tid)
{
	const struct sonde_events *events = sampler->events;

	vec_each(ring, &sampler->rings) {
		int leader_fd = -1;

		for (size_t i = 0; i < events->list.count; i++) {
			const struct event *event = &events->list.items[i];

			if (cpus_has(&sampler->options.sampled_cpus, ring->cpu) &&
			    event_counts_on(event, ring->cpu))
				TRY(open_event(sampler, i, tid, ring, &leader_fd));
		}
	}
	vec_each(ring, &sampler->rings)
		TRY(open_tracker(sampler, tid, ring));
	if (sampler->options.track_on_exec)
		fork_guard_protect(&sampler->fork_guard, tid);
	return NULL;
}

struct sonde_error *sampler_attach_cpus(struct sampler *sampler)
{
	return sampler_attach_thread(sampler, ALL_TASKS);
}

static struct sonde_error *attach_uncovered(struct sampler *sampler, pid_t pid,
					    struct table *covered, bool *found_any)
{
	AUTO_VEC task_list threads = { 0 };

	TRY(list_threads(pid, &threads));
	*found_any = false;
	vec_each(tid, &threads) {
		if (table_find(covered, (uint32_t)*tid))
			continue;
		TRY_ALLOC(table_insert(covered, (uint32_t)*tid));
		*found_any = true;

		struct sonde_error *error = sampler_attach_thread(sampler, *tid);

		if (error && sonde_error_code(error) != ESRCH) /* it may have just exited */
			return error;
		sonde_error_free(error);
	}
	return NULL;
}

/* A thread that we have not reached yet can start others, so look until no new one shows. */
struct sonde_error *sampler_attach_process(struct sampler *sampler, pid_t pid)
{
	CLEANUP(table_free) struct table covered = { 0 };
	size_t before = sampler->descriptors.count;
	bool found_any = true;

	for (int pass = 0; found_any && pass < MAX_ATTACH_PASSES; pass++) {
		TRY(attach_uncovered(sampler, pid, &covered, &found_any));
		sampler->twins.possible |= pass > 0 && found_any && sampler->options.inherit;
	}
	if (sampler->descriptors.count == before)
		return error_new(ESRCH, "there is no running process %d", pid);
	return NULL;
}

struct sonde_error *sampler_describe(const struct sampler *sampler, struct catalog *catalog)
{
	vec_each(event, &sampler->events->list) {
		TRY(catalog_add(catalog, &event->attr, event->name));
		catalog->events.items[catalog->events.count - 1].leader = event->leader;
	}
	vec_each(descriptor, &sampler->descriptors)
		TRY(catalog_add_id(catalog, descriptor->event, descriptor->id));

	/* Readers look here to learn which records to expect. */
	struct perf_event_attr *first = &catalog->events.items->attr;

	first->comm = first->comm_exec = first->task = first->mmap = first->mmap2 = 1;
	first->mmap_data = sampler->tracker.mmap_data;
	first->build_id = 1;
	return NULL;
}

void sampler_enable(struct sampler *sampler, bool enabled)
{
	vec_each(descriptor, &sampler->descriptors) {
		size_t event = descriptor->event;

		if (!descriptor->is_tracker && sampler->events->list.items[event].leader == event)
			sys_event_ioctl(descriptor->fd,
					enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
					0);
	}
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->epoll_fd;
}

struct sonde_error *sampler_drain(struct sampler *sampler, record_handler *handle, void *context)
{
	vec_each(ring, &sampler->rings) {
		struct ring_pass pass = ring_begin(&ring->ring);
		const struct perf_event_header *record;
		bool is_twin;

		while ((record = ring_next(&pass, &sampler->scratch))) {
			TRY(fork_guard_observe(&sampler->fork_guard, record));
			TRY(twins_check(&sampler->twins, &sampler->events->list.items->attr, record,
					&is_twin));
			if (!is_twin)
				TRY(handle(context, record));
			/* At once, as a small ring holds only a few stack samples. */
			ring_release(&pass);
		}
	}
	return NULL;
}

bool sampler_targets_gone(struct sampler *sampler)
{
	for (; sampler->hung_up < sampler->descriptors.count; sampler->hung_up++) {
		struct pollfd state = { sampler->descriptors.items[sampler->hung_up].fd };

		if (poll(&state, 1, 0) <= 0)
			return false;
	}
	return true;
}

static struct counter read_counter(const struct sampler *sampler,
				   const struct descriptor *descriptor)
{
	const struct event *event = &sampler->events->list.items[descriptor->event];
	uint64_t format = (descriptor->is_tracker ? &sampler->tracker : &event->attr)->read_format;
	uint8_t bytes[KiB(16)]; /* the kernel's limit for a group */
	ssize_t size = sys_event_read(descriptor->fd, bytes, sizeof bytes);

	return counters_at(format, (struct sonde_bytes){ bytes, (size_t)MAX(size, 0) },
			   descriptor->event - event->leader);
}

struct sampler_totals sampler_totals(const struct sampler *sampler)
{
	struct sampler_totals totals = { 0 };

	vec_each(descriptor, &sampler->descriptors) {
		struct counter counter = read_counter(sampler, descriptor);

		if (descriptor->is_tracker) {
			totals.lost_tracking += counter.lost;
			continue;
		}
		totals.lost_samples += counter.lost;
		if (descriptor->event == 0 && !sampler->twins.possible)
			totals.first_event_count += counter.value;
	}
	return totals;
}
