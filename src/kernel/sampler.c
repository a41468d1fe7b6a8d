/* A sampler's life: making it, switching it on and off, its totals, and closing it. */
#include "kernel/sampler.h"

#include <sys/mman.h>

#include "base/sized.h"
#include "kernel/syscalls.h"

/* A fork copies neither rings nor threads. This tells the child so, without a system call. */
static struct sonde_error *mark_as_ours(struct sonde_sampler *sampler)
{
	bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	TRY_ALLOC(page != MAP_FAILED);
	*page = true;
	sampler->is_ours = page;
	return madvise(page, 1, MADV_WIPEONFORK) ? error_errno("libsonde needs Linux 4.14") : NULL;
}

struct sonde_error *sampler_check_ours(const struct sonde_sampler *sampler)
{
	return *sampler->is_ours ? NULL
				 : error_new(ECHILD, "the sampler belongs to the parent of a fork");
}

static struct sonde_error *init(struct sonde_sampler *sampler, const struct sonde_events *events,
				const struct sonde_sampler_options *options)
{
	TRY(mark_as_ours(sampler));
	TRY(sized_import(&sampler->options, sizeof sampler->options, options));
	TRY(event_set_init(&sampler->set, events));
	TRY(sampler_plan(sampler));
	sampler->budget_end = sampler->options.stop_after;
	sampler->is_enabled = sampler->has_budget = sampler->set.enable_on_exec;
	if (sampler->options.flags & SONDE_INHERIT && !sampler->abilities.inherited_read)
		TRY(fork_guard_arm(&sampler->fork_guard, events));
	TRY(wake_init(sampler));
	TRY(sampler_make_cpu_rings(sampler));
	return signals_start(sampler);
}

static void destroy(struct sonde_sampler *sampler)
{
	bool is_ours = !sampler->is_ours || *sampler->is_ours;

	signals_stop(sampler);
	fork_guard_free(&sampler->fork_guard);
	twins_free(&sampler->twins);
	vec_each(tracker, &sampler->trackers)
		sys_event_close(tracker->fd);
	event_set_free(&sampler->set);
	vec_each(ring, &sampler->rings) {
		if (ring->backward.control)
			ring_free_copy(&ring->ring);
		if (is_ours) { /* in a child, something else may be mapped there by now */
			ring_unmap(&ring->ring);
			ring_unmap(&ring->backward);
		}
		sys_event_close(ring->owns_fd ? ring->fd : -1);
	}
	close_descriptor(&sampler->epoll_fd);
	close_descriptor(&sampler->timer_fd);
	vec_free(&sampler->trackers);
	vec_free(&sampler->rings);
	vec_free(&sampler->lanes);
	table_free(&sampler->event_by_id);
	if (sampler->is_ours)
		munmap((void *)sampler->is_ours, 1);
	free(sampler);
}

struct sonde_error *sonde_sampler_new(const struct sonde_events *events,
				      const struct sonde_sampler_options *options,
				      struct sonde_sampler **sampler)
{
	TRY_ALLOC(*sampler = calloc(1, sizeof **sampler));
	(*sampler)->epoll_fd = (*sampler)->timer_fd = -1;
	(*sampler)->helper = (struct signal_helper){ .lock = PTHREAD_MUTEX_INITIALIZER,
						     .stop_fd = -1,
						     .pipe = { -1, -1 } };
	(*sampler)->targets_can_end = true;

	struct sonde_error *error = init(*sampler, events, options);

	if (error)
		destroy(TAKE(*sampler));
	return error;
}

const struct sonde_events *sonde_sampler_events(const struct sonde_sampler *sampler)
{
	return &sampler->set.events;
}

struct sonde_error *sampler_describe(const struct sonde_sampler *sampler, struct catalog *catalog)
{
	const struct perf_event_attr *tracker = &sampler->tracker_attr;

	vec_each(event, &sampler->set.events.list) {
		struct perf_event_attr attr = event->attr;

		attr.write_backward = 0; /* records leave us oldest first */
		TRY(catalog_add(catalog, &attr, event->name));
		catalog->events.items[catalog->events.count - 1].leader = event->leader;
	}
	vec_each(descriptor, &sampler->set.descriptors)
		TRY(catalog_add_id(catalog, descriptor->event, descriptor->id));
	vec_each(descriptor, &sampler->trackers)
		TRY(catalog_add_id(catalog, 0, descriptor->id));

	/* Readers look here to learn which records to expect. */
	struct perf_event_attr *first = &catalog->events.items->attr;

	first->comm = first->comm_exec = first->task = tracker->task;
	first->mmap = tracker->mmap;
	first->ksymbol = tracker->ksymbol;
	first->mmap_data = tracker->mmap_data;
	first->mmap2 = first->build_id = tracker->mmap2;
	return NULL;
}

static void control(struct sonde_sampler *sampler, unsigned long request, uintptr_t argument)
{
	int saved_errno = errno;

	event_set_control(&sampler->set, request, argument);
	errno = saved_errno;
}

void sonde_sampler_enable(struct sonde_sampler *sampler)
{
	if (!*sampler->is_ours)
		return;

	bool renews = sampler_renew_budget(sampler);
	bool was_enabled = __atomic_exchange_n(&sampler->is_enabled, true, __ATOMIC_RELAXED);

	if (renews && sampler->kernel_counts_down)
		control(sampler, PERF_EVENT_IOC_REFRESH, sampler->options.stop_after);
	/* If the kernel's count had run out just now, this would take the limit away. */
	else if (!was_enabled || !sampler->kernel_counts_down)
		control(sampler, PERF_EVENT_IOC_ENABLE, 0);
}

void sonde_sampler_disable(struct sonde_sampler *sampler)
{
	if (!*sampler->is_ours)
		return;
	store_relaxed(sampler->is_enabled, false);
	control(sampler, PERF_EVENT_IOC_DISABLE, 0);
}

void sonde_sampler_get_totals(const struct sonde_sampler *sampler,
			      struct sonde_sampler_totals *result)
{
	struct sonde_sampler_totals totals = { .delivered = load_relaxed(sampler->delivered) };
	uint64_t lost_by_clocks = 0;

	vec_each(descriptor, &sampler->set.descriptors) {
		const struct event *event = &sampler->set.events.list.items[descriptor->event];
		struct counter counter = descriptor_read(descriptor, event->attr.read_format,
							 descriptor->event - event->leader);

		if (is_clock(&event->attr))
			lost_by_clocks += counter.lost;
		else
			totals.lost += counter.lost;
		if (descriptor->event == 0 && !sampler->twins.lane_count)
			totals.count += counter.value;
	}
	if (sampler_may_have_dropped(sampler))
		totals.lost += lost_by_clocks;
	vec_each(tracker, &sampler->trackers)
		totals.lost_tracking +=
			descriptor_read(tracker, sampler->tracker_attr.read_format, 0).lost;
	if (!sampler->abilities.lost_counts)
		totals.lost = load_relaxed(sampler->reported_lost);
	totals.lost += load_relaxed(sampler->excess_samples);
	sized_export(result, &totals, sizeof totals);
}

void sonde_sampler_close(struct sonde_sampler *sampler, sonde_record_handler *handle, void *context,
			 struct sonde_sampler_totals *totals)
{
	if (!sampler)
		return;
	signals_stop(sampler);
	if (*sampler->is_ours) {
		sonde_sampler_disable(sampler);
		vec_each(tracker, &sampler->trackers)
			sys_event_ioctl(tracker->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (handle)
			sonde_sampler_snapshot(sampler, handle, context);
		drain_lock(sampler); /* another thread may be in the middle of a drain */
		/* What nobody took is lost too. */
		sampler->excess_samples =
			wake_count_samples(sampler) - sampler->delivered - sampler->twin_samples;
	}
	if (totals)
		sonde_sampler_get_totals(sampler, totals);
	destroy(sampler);
}
