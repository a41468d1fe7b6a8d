/* Intel's PEBS: the leader that loads may need, and whether the hardware batches samples. */
#include <stdio.h>

#include "kernel/names.h"
#include "kernel/pmu_rules.h"
#include "kernel/terms.h"

#define LOADS_COMPANION "mem-loads-aux"

enum {
	EVENT_AND_UMASK = 0xffff,
	LOAD_LATENCY = 0x01cd,
	GENERAL_REGISTERS = 0xff03ff, /* with IP and FLAGS, but no segments */
};

/* The layouts of a PEBS record, as far as they differ in what can be batched. */
enum format {
	FORMAT_UNTIMED,	 /* 0 to 2 */
	FORMAT_TIMED,	 /* 3 */
	FORMAT_ADAPTIVE, /* 4 and 5 */
	FORMAT_COUNTERS, /* 6 and later */
	FORMAT_NEVER,
};

struct sonde_error *pebs_companion(const struct pmu *pmu, const struct event *event,
				   struct event *companion)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!names_find(&pmu->aliases, LOADS_COMPANION) ||
	    (attr->config & EVENT_AND_UMASK) != LOAD_LATENCY ||
	    !(attr->sample_type & PERF_SAMPLE_DATA_SRC))
		return NULL;

	/* It need only be running. If it sampled, that would decide the mode for both. */
	struct event counter = *event;

	counter.only_counts = true;
	counter.unit = UNIT_NONE;
	counter.most_precise = counter.weak_group = false;
	counter.attr.config = counter.attr.config1 = counter.attr.sample_period = 0;
	counter.attr.precise_ip = counter.attr.freq = 0;
	counter.attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK);
	counter.attr.branch_sample_type = 0;
	TRY(terms_encode(&(struct terms){ 0 }, pmu, LOADS_COMPANION, &counter));
	TRY_ALLOC(asprintf(&counter.name, "%s/" LOADS_COMPANION "/", pmu->name) >= 0);
	*companion = counter;
	return NULL;
}

/* sysfs does not give the format, but it names the microarchitecture. */
static enum format format_of(const struct pmu *pmu)
{
	static const char *const names[] = {
		[FORMAT_UNTIMED] = " core2 nehalem westmere sandybridge ivybridge haswell broadwell"
				   " bonnell silvermont knights-landing ",
		[FORMAT_TIMED] = " skylake goldmont goldmont_plus ",
		[FORMAT_ADAPTIVE] = " icelake Tremont sapphire_rapids granite_rapids gracemont"
				    " crestmont alderlake_hybrid meteorlake_hybrid ",
	};
	char name[64], word[sizeof name + 2];
	enum format format = FORMAT_UNTIMED;

	snprintf(word, sizeof word, " %s ",
		 pmu_read_cap(pmu, "pmu_name", name, sizeof name) ? name : "");
	while (format < ARRAY_SIZE(names) && !strstr(names[format], word))
		format++;
	return format;
}

/* What a sample holds that only an interrupt can gather, or NULL. */
static const char *field_obstacle(const struct perf_event_attr *attr, enum format format)
{
	static const struct {
		uint64_t fields;
		enum format batched_from;
		const char *reason;
	} obstacles[] = {
		{ PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER, FORMAT_NEVER,
		  "a stack must be taken at each sample" },
		{ PERF_SAMPLE_RAW, FORMAT_NEVER, "raw data is asked for" },
		{ PERF_SAMPLE_CGROUP, FORMAT_NEVER, "the cgroup is asked for" },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, FORMAT_NEVER, "the data's page size is asked for" },
		{ PERF_SAMPLE_AUX, FORMAT_NEVER, "each sample takes a piece of a trace" },
		{ PERF_SAMPLE_TIME, FORMAT_TIMED, "this CPU's records hold no time" },
		{ PERF_SAMPLE_BRANCH_STACK, FORMAT_ADAPTIVE,
		  "this CPU's records hold no branches" },
		{ PERF_SAMPLE_READ, FORMAT_COUNTERS, "this CPU's records hold no counter values" },
	};
	uint64_t fields = attr->sample_type;
	uint64_t registers = attr->sample_regs_user | attr->sample_regs_intr;

	for (size_t i = 0; i < ARRAY_SIZE(obstacles); i++)
		if (fields & obstacles[i].fields && format < obstacles[i].batched_from)
			return obstacles[i].reason;
	if (fields & PERF_SAMPLE_TIME && attr->use_clockid)
		return "times come from a chosen clock";
	if (fields & PERF_SAMPLE_REGS_USER && !attr->exclude_kernel)
		return "user registers are asked for, and the kernel is sampled too";
	if (fields & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR) &&
	    registers & ~(uint64_t)GENERAL_REGISTERS)
		return "more than the general registers are asked for";
	return NULL;
}

static const char *batching_obstacle(const struct perf_event_attr *attr, enum format format)
{
	if (attr->wakeup_events && !attr->watermark)
		return "a wakeup after a number of samples is asked for";
	if (attr->freq)
		return "a frequency needs a new period after each sample";
	return field_obstacle(attr, format);
}

static enum sonde_pebs_mode predict_alone(struct pmus *pmus, const struct perf_event_attr *attr,
					  const char **reason)
{
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };

	*reason = "the event is not precise";
	if (!attr->precise_ip || !attr->sample_period)
		return SONDE_PEBS_NONE;

	struct sonde_error *error = pmu_open_for(pmus, attr, &pmu);
	bool has_pebs = !error && unit_of(pmus, &pmu, attr) == UNIT_PEBS;

	sonde_error_free(error);
	*reason = "its PMU has no PEBS";
	if (!has_pebs)
		return SONDE_PEBS_NONE;

	const char *obstacle = batching_obstacle(attr, format_of(&pmu));

	*reason = obstacle ?: "the period is fixed, and the hardware records all that is asked for";
	return obstacle ? SONDE_PEBS_SINGLE_ENTRY : SONDE_PEBS_MULTI_ENTRY;
}

enum sonde_pebs_mode sonde_events_pebs_mode(const struct sonde_events *events, size_t index,
					    const char **reason)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	const struct event *event = &events->list.items[index];
	const char *unused;
	enum sonde_pebs_mode mode = predict_alone(&pmus, &event->attr, reason ?: &unused);

	if (mode != SONDE_PEBS_MULTI_ENTRY)
		return mode;
	vec_each(other, &events->list) {
		if (!events_share_cpus(event, other) ||
		    predict_alone(&pmus, &other->attr, &unused) != SONDE_PEBS_SINGLE_ENTRY)
			continue;
		if (reason)
			*reason = "it shares the hardware's buffer with a single-entry event";
		return SONDE_PEBS_SINGLE_ENTRY;
	}
	return mode;
}
