/* CoreSight's PMU, cs_etm: its sinks, and the trace unit that it has for each CPU. */
#pragma once

#include "kernel/events.h"
#include "kernel/pmu.h"

enum {
	HIGHEST_TRACE_ID = 0x6f,
};

/* What a decoder must know of one CPU's trace unit. */
struct etm_registers {
	bool is_ete;
	uint32_t configuration; /* TRCCONFIGR, as the kernel will set it for the event */
	uint32_t idr0, idr1, idr2, idr8, authentication, architecture;
	int64_t timestamp_source; /* -1 if the kernel does not say */
};

/* The ID that old kernels give each CPU, and that newer ones prefer as long as it is valid. */
static inline uint32_t etm_usual_trace_id(int cpu)
{
	return 0x10 + 2 * (uint32_t)cpu;
}

MUST_CHECK struct sonde_error *etm_find_sink(const struct pmu *pmu, const char *name, uint64_t *id);

/* Checks that there are units and sinks, and keeps the event to the CPUs that have a unit. */
MUST_CHECK struct sonde_error *etm_apply(const struct pmu *pmu, struct event *event);

/*
 * After that: turns on what tells threads apart if each CPU has a buffer, and checks the event
 * against the units of `cpus`. The kernel would take it, and then trace nothing.
 */
MUST_CHECK struct sonde_error *etm_fit(struct event *event, const struct cpus *cpus, bool per_cpu);

MUST_CHECK struct sonde_error *etm_read_unit(const struct pmu *pmu, const struct event *event,
					     int cpu, struct etm_registers *unit);

/* What ENOMEM means when an AUX area is mapped. `cpu` may be -1. */
MAKES_ERROR struct sonde_error *etm_no_path(int cpu);
