#include "record/waits/wait_events.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "kernel/sampler.h"
#include "kernel/syscalls.h"
#include "record/plan.h"

/*
 * A stack is taken at every Nth switch. The kernel's frequency mode will not do: it limits each
 * thread and not their sum, and it settles on even periods, which see only one of two waits that
 * alternate. Nor does a new period reach inherited events, so each has an event of its own.
 */
static const uint64_t strides[] = { 1, 13, 127 };

#define WINDOW (100 * NS_PER_MS)

enum {
	STACKS_PER_WINDOW = 800,
	CPUS_PER_ALLOWANCE = 4,

	SWITCH_RING = MiB(2),
	STACK_RING = MiB(4),
	SMALLEST_RING = KiB(16),
	ALL_RINGS = MiB(64),
	SHARE_OF_LOCKED_MEMORY = 8,
	FEWEST_STACKS_IN_RING = 4,
	LARGEST_STACK = KiB(62),
	LARGEST_SWITCH = 128,
};

/* Most of an ordinary user's allowance is left to the recorder's own rings. */
static size_t ring_size_for(size_t wanted)
{
	size_t cpus = (size_t)get_nprocs(), allowed = MAX(ALL_RINGS / cpus, wanted / 4);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (geteuid())
		allowed = MIN(allowed, (KiB(perf_sysctl("mlock_kb", 0)) +
					MIN(limit.rlim_cur / cpus, MiB(64))) /
					       SHARE_OF_LOCKED_MEMORY);
	while (wanted > allowed && wanted > SMALLEST_RING)
		wanted /= 2;
	return wanted;
}

static struct sonde_error *attach_all(const struct sonde_events *list,
				      const struct sonde_sampler_options *settings,
				      const target_list *targets, struct sonde_sampler **sampler)
{
	TRY(sonde_sampler_new(list, settings, sampler));
	vec_each(target, targets)
		TRY(sonde_sampler_attach(*sampler, target));
	return NULL;
}

static struct sonde_error *open_sampler(const struct sonde_events *list,
					struct sonde_sampler_options settings,
					const target_list *targets, struct sonde_sampler **sampler)
{
	for (;; settings.ring_size /= 2) {
		struct sonde_error *error = attach_all(list, &settings, targets, sampler);

		if (!error)
			return NULL;
		if (sonde_error_code(error) != ENOMEM || settings.ring_size <= SMALLEST_RING)
			return error_wrap(error, "--off-cpu");
		sonde_error_free(error);
		sonde_sampler_close(TAKE(*sampler), NULL, NULL, NULL);
	}
}

static struct sonde_error *add_event(const struct wait_events *events, struct sonde_events *list,
				     const char *name, struct perf_event_attr attr, uint64_t period)
{
	attr.sample_period = period;
	return events_join(list, (struct event){ (char *)name, attr, .cgroup = events->cgroup },
			   list->list.count);
}

static struct sonde_error *open_switches(struct wait_events *events,
					 struct sonde_sampler_options settings,
					 const target_list *targets)
{
	CLEANUP(events_clear) struct sonde_events list = { 0 };
	struct perf_event_attr attr = dummy_attr();

	attr.use_clockid = 1;
	attr.clockid = events->attr.clockid;
	settings.flags |= SONDE_TRACK_SWITCHES | SONDE_TRACK_TASKS;
	settings.ring_size = ring_size_for(SWITCH_RING);
	TRY(add_event(events, &list, "dummy", attr, 1));
	return open_sampler(&list, settings, targets, &events->switches);
}

static struct sonde_error *open_stacks(struct wait_events *events,
				       struct sonde_sampler_options settings,
				       const target_list *targets)
{
	CLEANUP(events_clear) struct sonde_events list = { 0 };
	struct perf_event_attr *attr = &events->attr;

	settings.flags &= SONDE_INHERIT;
	settings.ring_size = ring_size_for(STACK_RING);
	attr->sample_stack_user =
		(uint32_t)MIN(attr->sample_stack_user, settings.ring_size / FEWEST_STACKS_IN_RING);
	for (size_t i = 0; i < ARRAY_SIZE(strides); i++)
		TRY(add_event(events, &list, "context-switches", *attr, strides[i]));
	return open_sampler(&list, settings, targets, &events->stacks);
}

static struct perf_event_attr stack_attr(const struct record_options *options,
					 const struct arch *arch)
{
	struct perf_event_attr attr = {
		.size = PERF_ATTR_SIZE_VER7,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_kernel = options->only_user,
		.use_clockid = 1,
		.clockid = options->clock,
	};

	if (!arch)
		return attr;
	attr.exclude_callchain_user = 1;
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = arch->sampled_registers;
	attr.sample_stack_user = MIN(options->stack_size ?: LARGEST_STACK, LARGEST_STACK);
	return attr;
}

struct sonde_error *wait_events_open(struct wait_events *events,
				     const struct record_options *options, const struct arch *arch,
				     const struct sonde_sampler_options *settings,
				     const target_list *targets)
{
	struct sonde_sampler_options ours = {
		.size = sizeof ours,
		.flags = settings->flags &
			 (SONDE_INHERIT | SONDE_ENABLE_ON_EXEC | SONDE_TRACK_ON_EXEC),
		.sample_type = settings->sample_type & TRAILER_FIELDS,
	};

	events->cgroup = first_clock(options->events)->cgroup;
	events->attr = stack_attr(options, arch);
	events->switches_allowed =
		STACKS_PER_WINDOW * (uint64_t)howmany(get_nprocs(), CPUS_PER_ALLOWANCE);
	TRY(open_switches(events, ours, targets));
	return events->switches->abilities.kernel_mode ? open_stacks(events, ours, targets) : NULL;
}

void wait_events_close(struct wait_events *events)
{
	sonde_sampler_close(TAKE(events->switches), NULL, NULL, NULL);
	sonde_sampler_close(TAKE(events->stacks), NULL, NULL, NULL);
}

void wait_events_set_stacks(struct wait_events *events, bool is_on)
{
	if (!events->stacks)
		return;
	vec_each(descriptor, &events->stacks->set.descriptors)
		if (descriptor->event == events->active)
			sys_event_ioctl(descriptor->fd,
					is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t wait_events_stride(size_t event)
{
	return strides[event];
}

static size_t event_for_rate(const struct wait_events *events, uint64_t switches)
{
	size_t event = 0;

	while (event + 1 < ARRAY_SIZE(strides) &&
	       switches > events->switches_allowed * strides[event])
		event++;
	return event;
}

/* Up at once; down only after a whole window, and with a margin, as each change has its cost. */
void wait_events_choose_stride(struct wait_events *events, uint64_t now)
{
	size_t event = MAX(events->active, event_for_rate(events, events->window_switches));

	if (now - events->window_start >= WINDOW) {
		event = MIN(event, event_for_rate(events, 2 * events->window_switches));
		events->window_start = now;
		events->window_switches = 0;
	}
	if (event == events->active)
		return;
	wait_events_set_stacks(events, false);
	events->active = event;
	wait_events_set_stacks(events, true);
}

/* A LOST record comes too late to tell: the times on both sides of it have long been paired. */
uint64_t wait_events_full_since(const struct wait_events *events)
{
	struct sonde_sampler *sampler = events->switches;
	uint64_t earliest = 0;

	vec_each(ring, &sampler->rings) {
		struct ring_pass pass = ring_begin(&ring->ring);
		uint64_t last = 0;

		if (pass.end - pass.next + LARGEST_SWITCH < ring->ring.size)
			continue;
		for (const struct perf_event_header *record;
		     (record = ring_next(&pass, &sampler->scratch));)
			last = record_time(&sampler->set.events.list.items->attr, record);
		earliest = earliest ? MIN(earliest, last) : last;
	}
	return earliest;
}
