/*
 * A uprobe that is defined in tracefs, and so opens as a tracepoint.
 *
 * The uprobe PMU would leave nothing to clean up, but its events cannot be inherited. Their attr
 * points to the path, and the kernel follows that pointer again at each clone, in the target's
 * memory: the target's fork or pthread_create then fails with EFAULT.
 */
#pragma once

#include <stdatomic.h>

#include "kernel/tracefs.h"

struct uprobe {
	struct tracepoint tracepoint;
	int definitions; /* tracefs's uprobe_events */
	pid_t owner;
	atomic_size_t references;
};

/* One event for all of `offsets`. Also removes the definitions that killed processes have left. */
MUST_CHECK struct sonde_error *uprobe_define(const char *path, const uint64_t *offsets,
					     size_t count, bool on_return, struct uprobe **uprobe);

/* Both accept NULL. The last release removes the definition, so close its descriptors first. */
struct uprobe *uprobe_retain(struct uprobe *uprobe);
void uprobe_release(struct uprobe *uprobe);
