/* What the terms between an event's slashes do to it. */
#pragma once

#include "kernel/events.h"
#include "kernel/pmu.h"

/* Without a PMU, only the terms that every event takes are known. `name=` sets event->name. */
MUST_CHECK struct sonde_error *terms_apply(const struct terms *terms, const struct pmu *pmu,
					   struct event *event);

/*
 * Makes `event` an event of `pmu`. It starts from `base`, or else from the term that names an
 * alias, a raw event or a generic one, if there is such a term.
 */
MUST_CHECK struct sonde_error *terms_encode(const struct terms *terms, const struct pmu *pmu,
					    const char *base, struct event *event);

/* One of the PMU's fields. Reading one that it lacks gives 0. */
MUST_CHECK struct sonde_error *terms_set(const struct pmu *pmu, const char *name, uint64_t value,
					 struct event *event);
MUST_CHECK struct sonde_error *terms_get(const struct pmu *pmu, const char *name,
					 const struct event *event, uint64_t *value);

/* Sets the field unless a term has. */
MUST_CHECK struct sonde_error *terms_set_default(const struct pmu *pmu, const char *name,
						 uint64_t value, struct event *event);

/* Aims a generic hardware, cache or raw event at one of the core PMUs. */
void terms_aim_generic(const struct pmu *pmu, struct perf_event_attr *attr);
