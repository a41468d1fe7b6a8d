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

#include "abi/record.h"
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

void fork_guard_arm(struct fork_guard *guard, const struct sonde_events *events);
void fork_guard_free(struct fork_guard *guard);

void fork_guard_protect(struct fork_guard *guard, pid_t tid);

/* Protects a task when it is seen to fork, and forgets it when it exits. */
MUST_CHECK struct sonde_error *fork_guard_observe(struct fork_guard *guard,
						  const struct perf_event_header *record);
