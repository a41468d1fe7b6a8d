#include "record/default_counts.h"

static struct sonde_error *add_if_supported(struct sonde_events *events, const char *name)
{
	CLEANUP(events_clear) struct sonde_events trial = { 0 };

	TRY(sonde_events_add(&trial, name));
	return probe_sampling(&trial) ? sonde_events_add(events, name) : NULL;
}

struct sonde_error *add_default_counts(struct sonde_events *events, bool on_cpus,
				       const struct abilities *abilities)
{
	TRY(sonde_events_add(events, on_cpus ? "cpu-clock" : "task-clock"));
	/* These never happen in user mode, but scripts expect their lines. */
	TRY(sonde_events_add(events, abilities->kernel_mode
					     ? "context-switches,cpu-migrations"
					     : "context-switches:u,cpu-migrations:u"));
	TRY(sonde_events_add(events, "page-faults,cycles"));
	TRY(add_if_supported(events, "stalled-cycles-frontend"));
	TRY(add_if_supported(events, "stalled-cycles-backend"));
	return sonde_events_add(events, "instructions,branches,branch-misses");
}

struct sonde_error *add_detailed_counts(struct sonde_events *events, unsigned level)
{
	static const char *const levels[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
		 "iTLB-load-misses"),
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};

	for (size_t i = 0; i < MIN(level, ARRAY_SIZE(levels)); i++)
		TRY(sonde_events_add(events, levels[i]));
	return NULL;
}
