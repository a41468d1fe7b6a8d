/* What this kernel offers this user, found by trying. */
#pragma once

#include "kernel/events.h"

struct abilities {
	bool kernel_mode;    /* may sample the kernel */
	bool lost_counts;    /* read() tells how many records were dropped: Linux 6.0 */
	bool build_ids;	     /* MMAP2 carries build IDs: 5.12 */
	bool inherited_read; /* inherit goes with PERF_SAMPLE_READ: 6.12 */
};

/* Fails if perf_event cannot be used at all, with the cure that these events would need. */
MUST_CHECK struct sonde_error *probe_abilities(const struct sonde_events *events, bool on_cpus,
					       struct abilities *abilities);

/* Whether each of the events can sample this thread in user mode. */
bool probe_sampling(const struct sonde_events *events);

/* Whether the kernel knows these PERF_SAMPLE_ bits. */
bool probe_sample_type(uint64_t fields);

/* An event that counts nothing, is disabled, and needs the least privilege. */
struct perf_event_attr dummy_attr(void);

/* A sysctl whose name starts with kernel.perf_event_, or `otherwise`. */
long perf_sysctl(const char *name, long otherwise);
