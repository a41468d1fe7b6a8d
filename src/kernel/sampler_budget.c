/* The option stop_after: who counts the overflows down, and whether they are spent. */
#include <linux/hw_breakpoint.h>
#include <sys/utsname.h>

#include "kernel/sampler.h"
#include "kernel/syscalls.h"

/* On some kernels, such as 7.3, a breakpoint whose count has run out never fires again. */
static bool breakpoints_restart(void)
{
	struct perf_event_attr attr = dummy_attr();
	volatile long watched = 0;
	uint64_t hits = 0;

	attr.type = PERF_TYPE_BREAKPOINT;
	attr.config = 0;
	attr.sample_period = 1;
	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&watched;
	attr.bp_len = sizeof watched;

	int fd = sys_event_open(&attr, 0, ANY_CPU, -1, 0);

	if (fd < 0)
		return false;
	for (int i = 0; i < 2; i++) {
		sys_event_ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
		watched = i;
	}
	sys_event_read(fd, &hits, sizeof hits);
	sys_event_close(fd);
	return hits == 2;
}

/* Tracepoints, and the PMUs of kprobes and uprobes, are started much as breakpoints are. */
static bool can_restart(const struct event *event)
{
	return (!event_is_probe(event) && event->attr.type < PERF_TYPE_MAX) ||
	       breakpoints_restart();
}

/* Goes by the version, as PERF_EVENT_IOC_REFRESH on a clock is reported to freeze these two. */
static bool refresh_is_safe(const struct perf_event_attr *attr)
{
	struct utsname system;
	char *rest;

	if (uname(&system))
		return false;

	long major = strtol(system.release, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;

	return !is_clock(attr) || major != 6 || (minor != 16 && minor != 17);
}

/*
 * The kernel counts down for one descriptor only, and we can follow it only if we can tell how many
 * overflows were lost. Elsewhere the drain counts down, and drops the excess.
 */
void sampler_choose_countdown(struct sonde_sampler *sampler)
{
	const struct sonde_sampler_options *options = &sampler->options;

	sampler->kernel_counts_down = false;
	if (!options->stop_after || options->stop_after > INT32_MAX || options->aux_size ||
	    sampler->set.descriptors.count != 1 || !sampler->abilities.lost_counts)
		return;

	const struct event *event =
		&sampler->set.events.list.items[sampler->set.descriptors.items->event];
	const struct perf_event_attr *attr = &event->attr;

	sampler->kernel_counts_down = !attr->inherit && !attr->enable_on_exec &&
				      !attr->context_switch && refresh_is_safe(attr) &&
				      can_restart(event);
}

/* Of the only descriptor. descriptor_read would need too much of a signal handler's stack. */
static uint64_t lost_overflows(const struct sonde_sampler *sampler)
{
	uint64_t words[8];
	ssize_t size = sys_event_read(sampler->set.descriptors.items->fd, words, sizeof words);

	if (is_clock(&sampler->set.events.list.items->attr) && !sampler_may_have_dropped(sampler))
		return 0;
	return size > 0 ? words[(size_t)size / sizeof *words - 1] : 0; /* it comes last */
}

bool sampler_has_spent(const struct sonde_sampler *sampler, uint64_t budget_end)
{
	if (!sampler->options.stop_after)
		return false;

	uint64_t samples = wake_count_samples(sampler);
	/* After the count, so that a drain in between cannot make too many of it. */
	uint64_t dropped =
		load_relaxed(sampler->twin_samples) + load_relaxed(sampler->excess_samples);

	if (sampler->kernel_counts_down)
		return samples + lost_overflows(sampler) >= budget_end;
	return samples >= budget_end + dropped || load_relaxed(sampler->delivered) >= budget_end;
}

bool sampler_renew_budget(struct sonde_sampler *sampler)
{
	uint64_t end = load_relaxed(sampler->budget_end), budget = sampler->options.stop_after;

	return !__atomic_exchange_n(&sampler->has_budget, true, __ATOMIC_RELAXED) ||
	       (sampler_has_spent(sampler, end) &&
		__atomic_compare_exchange_n(&sampler->budget_end, &end, end + budget, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}
