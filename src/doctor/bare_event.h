/* One event, just as the kernel offers it. The sampler would hide the faults that we look for. */
#pragma once

#include "abi/sample.h"
#include "kernel/probe.h"
#include "kernel/ring.h"

/* Set `attr`, and leave the rest zero. */
struct bare_event {
	struct perf_event_attr attr;
	const char *since; /* if not NULL, the first Linux that takes this attr */
	bool is_open;
	int fd;
	struct ring ring;
};

#define AUTO_EVENT CLEANUP(bare_close)

/* Disabled at first, it samples the PC and the address of each page fault in user mode. */
struct perf_event_attr page_fault_attr(void);

/* Keeps the caller there. False if it may not run there. */
bool move_to_cpu(int cpu);

/* On the thread `tid`, where 0 is the caller; or, with -1, on all of the caller's CPU. */
MUST_CHECK struct sonde_error *bare_open(struct bare_event *event, pid_t tid);

/* Gives it a ring of `size` bytes, or of one page if that is more. */
MUST_CHECK struct sonde_error *bare_map(struct bare_event *event, size_t size);
void bare_close(struct bare_event *event);

void bare_enable(const struct bare_event *event);
void bare_disable(const struct bare_event *event);
MUST_CHECK struct sonde_error *bare_read(const struct bare_event *event, struct counter *counter);

/* Empties the ring, and returns how many of its records had this type. */
size_t bare_drain(struct bare_event *event, uint32_t type);

typedef void sample_visitor(void *context, const struct sonde_sample *sample);

/* Empties the ring, and shows each of its samples to `visit`. */
MUST_CHECK struct sonde_error *bare_each_sample(struct bare_event *event, sample_visitor *visit,
						void *context);
