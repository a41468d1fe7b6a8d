/*
 * Keeps a forking parent's samples from vanishing.
 *
 * When the scheduler switches between two tasks whose events are clones, the kernel swaps their
 * contexts instead of reloading the counters. The parent's nearly finished period then dies with
 * its short-lived child, again and again, and nothing reports a loss.
 *
 * From Linux 6.12, one inherited event with PERF_SAMPLE_READ forbids the swap for a whole tree of
 * tasks. On older kernels this guard gives each parent an event that is not inherited, so that
 * the contexts of its children are no clones. It is a best effort, which never fails a recording.
 */
#pragma once

#include "base/table.h"
#include "kernel/events.h"

/* All zeroes is one that is not armed, and does nothing. */
struct fork_guard {
	/* Before 6.2, a task has one context for software events and one for hardware. */
	struct context_guard {
		struct perf_event_attr attr;
		struct table fd_by_tid;
	} contexts[2];
	size_t count;
};

MUST_CHECK struct sonde_error *fork_guard_arm(struct fork_guard *guard,
					      const struct sonde_events *events);
void fork_guard_free(struct fork_guard *guard);

/* For when a task is seen to fork, and to exit. Both are async-signal-safe. */
void fork_guard_protect(struct fork_guard *guard, pid_t tid);
void fork_guard_forget(struct fork_guard *guard, pid_t tid);
