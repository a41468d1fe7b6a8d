/* AMD's IBS: its periods and filters, and the precise events that the core PMU hands to it. */
#include <inttypes.h>

#include "kernel/diagnose.h"
#include "kernel/names.h"
#include "kernel/pmu_rules.h"
#include "kernel/terms.h"

enum {
	CORE_CYCLES = 0x76,
	CORE_OPS = 0xc1,
	MOST_PRECISE = 2,
	PERIOD_STEP = 16,
	PERIOD_IN_CONFIG = 0xffff,
	LEAST_OP_PERIOD = 0x90,
	LEAST_LATENCY = 128,
};

bool ibs_takes_over(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config == PERF_COUNT_HW_CPU_CYCLES;
	return attr->type == PERF_TYPE_RAW &&
	       (attr->config == CORE_CYCLES || attr->config == CORE_OPS);
}

static bool excludes_a_mode(const struct perf_event_attr *attr)
{
	return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
}

static uint64_t least_period(const struct pmu *ibs)
{
	return equal(ibs->name, "ibs_op") ? LEAST_OP_PERIOD : PERIOD_STEP;
}

/* Why the kernel would refuse the event, and the cure; or NULL. */
static const char *obstacle(const struct pmu *ibs, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->exclude_guest || attr->exclude_host || attr->exclude_idle)
		return "IBS cannot leave out guests, the host or idle time" CURE
		       "drop the modifiers G, H and I";
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return "IBS has no branch stacks" CURE "sample cycles, without :p";
	if (!attr->freq && attr->sample_period && attr->sample_period < least_period(ibs))
		return "the period is too short for IBS" CURE
		       "give at least 144 for ibs_op, and 16 for ibs_fetch";
	if (!excludes_a_mode(attr) || names_find(&ibs->fields, "swfilt"))
		return NULL;
	if (event->was_limited)
		return "before Linux 6.14 IBS samples the kernel too, which this user may not "
		       "see" CURE "sudo sysctl kernel.perf_event_paranoid=1, or run as root";
	return "before Linux 6.14 IBS cannot tell user mode from the kernel" CURE
	       "sample both, as root";
}

static struct sonde_error *check_latency(const struct pmu *ibs, const struct event *event,
					 const char *term, uint64_t most)
{
	uint64_t cycles;

	TRY(terms_get(ibs, term, event, &cycles));
	if (cycles && (cycles < LEAST_LATENCY || cycles > most))
		return error_new(ERANGE, "IBS takes %s from %d to %" PRIu64 ", not %" PRIu64, term,
				 LEAST_LATENCY, most, cycles);
	return NULL;
}

static struct sonde_error *fit(const struct pmu *ibs, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	const char *refusal = obstacle(ibs, event);

	if (refusal)
		return error_new(EINVAL, "%s", refusal);
	/* Some kernels refuse such a period. The others round it, and the file would not tell. */
	if (!attr->freq && attr->sample_period % PERIOD_STEP) {
		attr->sample_period -= attr->sample_period % PERIOD_STEP;
		event->note = "IBS counts in steps of 16, so the period is rounded down";
	}
	return excludes_a_mode(attr) ? terms_set(ibs, "swfilt", 1, event) : NULL;
}

/* The kernel passes such an event on, with its config2. */
static struct sonde_error *fit_forwarded(const struct pmu *ibs, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (event->most_precise && obstacle(ibs, event)) {
		event->note = obstacle(ibs, event);
		attr->precise_ip = 0;
		event->unit = UNIT_NONE;
		return NULL;
	}
	if (event->most_precise)
		attr->precise_ip = MOST_PRECISE;
	TRY(fit(ibs, event));
	if (!(attr->sample_type & PERF_SAMPLE_RAW) || attr->precise_ip > MOST_PRECISE)
		return NULL;

	/* A reader knows IBS's registers only by the type of their event. */
	bool counts_ops = attr->config == CORE_OPS;

	attr->type = ibs->type;
	attr->config = 0;
	return counts_ops ? terms_set(ibs, "cnt_ctl", 1, event) : NULL;
}

struct sonde_error *ibs_apply(const struct pmus *pmus, const struct pmu *pmu, struct event *event)
{
	CLEANUP(pmu_close) struct pmu ibs_op = { .directory = -1 };
	struct perf_event_attr *attr = &event->attr;

	if (pmu->is_core) {
		TRY(pmu_open(pmus, "ibs_op", &ibs_op));
		return fit_forwarded(&ibs_op, event);
	}
	/* The config may give the period, as the register does, but not beside another. */
	if (attr->config & PERIOD_IN_CONFIG) {
		attr->freq = 0;
		attr->sample_period = (attr->config & PERIOD_IN_CONFIG) * PERIOD_STEP;
		attr->config &= ~(uint64_t)PERIOD_IN_CONFIG;
	}
	TRY(check_latency(pmu, event, "ldlat", 2048));
	TRY(check_latency(pmu, event, "fetchlat", 1920));
	return fit(pmu, event);
}
