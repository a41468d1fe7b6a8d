/*
 * What the units for precise sampling demand of an attr, beyond its encoding. Each has a file of
 * its own, and knows of the machine only what sysfs says.
 */
#pragma once

#include "kernel/events.h"
#include "kernel/pmu.h"

/* Sets each event's `unit`. Events that cannot have one cost no I/O. */
MUST_CHECK struct sonde_error *rules_find_units(struct sonde_events *events);

/*
 * For events that have their units, rates, exclude bits and sample_type. It may add an event and
 * change their order, and does nothing more the second time.
 */
MUST_CHECK struct sonde_error *rules_apply(struct sonde_events *events);

bool events_use(const struct sonde_events *events, enum precise_unit unit);

/* The first that fills an AUX area, or NULL. */
const struct event *events_tracer(const struct sonde_events *events);

enum precise_unit unit_of(const struct pmus *pmus, const struct pmu *pmu,
			  const struct perf_event_attr *attr);

/* The unit that a PMU or an alias of this name belongs to, whether or not this machine has it. */
enum precise_unit unit_named(const char *name);

/* pmu_pebs.c. Leaves `companion` without a name, unless it must come before `event` in a group. */
MUST_CHECK struct sonde_error *pebs_companion(const struct pmu *pmu, const struct event *event,
					      struct event *companion);

/* pmu_ibs.c */
bool ibs_takes_over(const struct perf_event_attr *attr); /* from AMD's core PMU, if precise */
MUST_CHECK struct sonde_error *ibs_apply(const struct pmus *pmus, const struct pmu *pmu,
					 struct event *event);

/* pmu_spe.c */
enum {
	SMALL_AUX_SIZE = KiB(128), /* fits in what any user may lock */
};

MUST_CHECK struct sonde_error *spe_apply(const struct pmu *pmu, struct event *event);
