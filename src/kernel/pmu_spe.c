/* Arm's SPE, which writes records of its own into the AUX area rather than take samples. */
#include "kernel/diagnose.h"
#include "kernel/pmu_rules.h"
#include "kernel/terms.h"

enum {
	USUAL_PERIOD = 65536, /* operations; a few megabytes of records a second from a busy CPU */
	PERIOD_STEP = 256,
};

/* The driver would make the same change in silence, and the file would give the wrong period. */
static void fit_period(const struct pmu *pmu, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t least = (uint64_t)MAX(pmu_cap(pmu, "min_interval"), PERIOD_STEP);
	uint64_t wanted = attr->freq ? USUAL_PERIOD : attr->sample_period;

	attr->freq = 0;
	attr->sample_period = MAX(MIN(wanted, UINT32_MAX) / PERIOD_STEP * PERIOD_STEP, least);
	if (wanted < least)
		event->note = "the period is raised to the shortest that this CPU's SPE allows";
	else if (wanted != attr->sample_period)
		event->note =
			"SPE counts in steps of 256, up to 2^32, so the period is rounded down";
}

struct sonde_error *spe_apply(const struct pmu *pmu, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t has_physical;

	if (attr->exclude_idle)
		return error_new(EINVAL,
				 "SPE cannot leave out idle time" CURE "drop the modifier I");
	fit_period(pmu, event);
	attr->sample_type |= PERF_SAMPLE_DATA_SRC;
	if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		TRY(terms_set(pmu, "pa_enable", 1, event));
	TRY(terms_get(pmu, "pa_enable", event, &has_physical));
	attr->sample_type |= has_physical ? PERF_SAMPLE_PHYS_ADDR : 0;
	return terms_set(pmu, "ts_enable", 1, event);
}
