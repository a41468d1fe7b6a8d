/* The inside of an event list. */
#pragma once

#include <sonde/events.h>

#include "base/vec.h"
#include "kernel/cpus.h"

/* The hardware that takes an event's samples, if that is not an interrupt. */
enum precise_unit {
	UNIT_NONE,
	UNIT_PEBS,
	UNIT_IBS,
	UNIT_SPE,
	UNIT_ETM, /* CoreSight's trace units, ETE included */
};

enum {
	CONFIGS = 5,	     /* config, and config1 to config4 */
	CONFIGS_IN_ATTR = 3, /* the others are newer than the oldest headers that we build with */
};

/* An attr as the kernel gets it, whose size covers the later configs only if they are used. */
union long_attr {
	struct perf_event_attr attr;
	struct {
		uint8_t start[PERF_ATTR_SIZE_VER7];
		__u64 later_configs[CONFIGS - CONFIGS_IN_ATTR];
	};
};

struct event {
	char *name; /* as perf would show it */

	/*
	 * What the text asked for and no more: size (128), type, configs, exclude bits, precise_ip,
	 * pinned, exclusive, breakpoint fields, a `period=` or `freq=` term, and PERF_SAMPLE_READ
	 * in sample_type for the S modifier.
	 */
	struct perf_event_attr attr;
	__u64 later_configs[CONFIGS - CONFIGS_IN_ATTR];
	uint64_t chosen_bits[CONFIGS]; /* of each config: those that a term has set, even to 0 */
	char *filter;		       /* in the kernel's syntax; or NULL */
	char *cgroup;		       /* to which a target of all tasks is narrowed; or NULL */

	size_t leader;	  /* index of its group's leader, which is its own outside a group */
	struct cpus cpus; /* where its PMU can count; empty for anywhere */
	uint32_t pmu;	  /* the type of the PMU that `cpus` came from, or 0 */

	struct uprobe *uprobe; /* what keeps its tracepoint defined, or NULL; copies share it */

	enum precise_unit unit; /* known once it is to be sampled */
	const char *note;	/* static: how it falls short of what was asked; or NULL */

	bool only_counts;     /* for the sake of another in its group, so it gets no rate */
	bool chose_privilege; /* u, k or h was given, so the exclude bits are not ours to change */
	bool chose_guest;     /* likewise G or H */
	bool most_precise;    /* P: precise_ip is 3, to be lowered until the event opens */
	bool was_limited;     /* to user mode, by us, as the kernel is not ours to see */
	bool weak_group;      /* W: if the group does not open, its members open alone */
};

struct sonde_events {
	VEC(struct event) list;
	sonde_resolver *resolver; /* may be NULL */
	void *resolver_context;
};

MUST_CHECK struct sonde_error *events_copy(struct sonde_events *empty,
					   const struct sonde_events *events);

/* Appends a copy of `event` to the group that starts at `leader`, which may be the copy itself. */
MUST_CHECK struct sonde_error *events_join(struct sonde_events *events, struct event event,
					   size_t leader);
void events_truncate(struct sonde_events *events, size_t count);
void events_clear(struct sonde_events *events);

static inline bool event_counts_on(const struct event *event, int cpu)
{
	return cpus_has(&event->cpus, cpu) || cpus_from(&event->cpus, 0) < 0;
}

static inline bool event_fills_aux(const struct event *event)
{
	return event->unit == UNIT_SPE || event->unit == UNIT_ETM;
}

union long_attr event_long_attr(const struct event *event);

bool events_share_cpus(const struct event *a, const struct event *b);

/* Whether a PMU other than the kernel's own software, probes and breakpoints counts it. */
bool event_is_hardware(const struct event *event);

/* Tracepoints, breakpoints and uprobes, of which every hit is usually wanted. */
bool event_is_probe(const struct event *event);

/* Whether it asks for the kernel, or would never fire without it. */
bool event_needs_kernel(const struct event *event);

/* Appends "u" to the name's modifiers, as for an event that was limited to user mode. */
MUST_CHECK struct sonde_error *event_rename_user_only(struct event *event);
