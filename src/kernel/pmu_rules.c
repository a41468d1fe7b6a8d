#include "kernel/pmu_rules.h"

#include "kernel/names.h"
#include "kernel/pmu_etm.h"

enum {
	TAKEN_AT_INTERRUPTS = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER |
			      PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR |
			      PERF_SAMPLE_BRANCH_STACK,
	/* A decoder finds the task of a piece of trace by its CPU and time. */
	NEEDED_TO_DECODE = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
};

enum precise_unit unit_named(const char *name)
{
	if (equal(name, "ibs_op") || equal(name, "ibs_fetch"))
		return UNIT_IBS;
	if (starts_with(name, "arm_spe"))
		return UNIT_SPE;
	if (equal(name, "cs_etm"))
		return UNIT_ETM;
	return equal(name, "mem-loads") || equal(name, "mem-stores") ? UNIT_PEBS : UNIT_NONE;
}

enum precise_unit unit_of(const struct pmus *pmus, const struct pmu *pmu,
			  const struct perf_event_attr *attr)
{
	if (!pmu->is_core)
		return pmu->name ? unit_named(pmu->name) : UNIT_NONE;
	if (!attr->precise_ip)
		return UNIT_NONE;
	if (pmu_cap(pmu, "max_precise") > 0)
		return UNIT_PEBS;
	return ibs_takes_over(attr) && names_find(&pmus->names, "ibs_op") ? UNIT_IBS : UNIT_NONE;
}

static bool may_have_rules(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return event_is_hardware(event) && (attr->precise_ip || attr->type >= PERF_TYPE_RAW);
}

struct sonde_error *rules_find_units(struct sonde_events *events)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	vec_each(event, &events->list) {
		CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };

		if (may_have_rules(event))
			TRY(pmu_open_for(&pmus, &event->attr, &pmu));
		event->unit = unit_of(&pmus, &pmu, &event->attr);
	}
	return NULL;
}

bool events_use(const struct sonde_events *events, enum precise_unit unit)
{
	vec_each(event, &events->list)
		if (event->unit == unit)
			return true;
	return false;
}

const struct event *events_tracer(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (event_fills_aux(event))
			return event;
	return NULL;
}

static void suit_to_trace(struct perf_event_attr *attr)
{
	attr->sample_type = (attr->sample_type & ~(uint64_t)TAKEN_AT_INTERRUPTS) | NEEDED_TO_DECODE;
	attr->sample_regs_user = attr->sample_regs_intr = attr->branch_sample_type = 0;
	attr->sample_stack_user = attr->sample_max_stack = attr->exclude_callchain_user = 0;
}

static bool group_has(const struct sonde_events *events, size_t leader, const struct event *wanted)
{
	for (size_t i = leader; i < events->list.count; i++) {
		const struct perf_event_attr *attr = &events->list.items[i].attr;

		if (attr->type == wanted->attr.type && attr->config == wanted->attr.config)
			return true;
	}
	return false;
}

/* Changes `event` as its PMU demands, and appends the companion that its group still lacks. */
static struct sonde_error *prepare(struct pmus *pmus, struct event *event,
				   struct sonde_events *arranged, size_t leader)
{
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	struct event companion = { 0 };

	if (may_have_rules(event))
		TRY(pmu_open_for(pmus, &event->attr, &pmu));
	if (!pmu.name)
		return NULL;
	if (event->unit == UNIT_IBS)
		return ibs_apply(pmus, &pmu, event);
	if (event_fills_aux(event)) {
		suit_to_trace(&event->attr);
		return event->unit == UNIT_SPE ? spe_apply(&pmu, event) : etm_apply(&pmu, event);
	}

	struct sonde_error *error = pebs_companion(&pmu, event, &companion);

	if (!error && companion.name && !group_has(arranged, leader, &companion))
		error = events_join(arranged, companion, leader);
	free(companion.name);
	return error;
}

/* A ring has one AUX area, which belongs to the first event that is opened on its CPU. */
static struct sonde_error *check_aux_owner(const struct sonde_events *arranged, size_t leader,
					   const struct event *event)
{
	const struct event *other = events_tracer(arranged);

	if (!event_fills_aux(event))
		return NULL;
	if (other && (other->unit == UNIT_ETM || event->unit == UNIT_ETM))
		return error_new(EINVAL, "a recording can have only one trace, and has that of %s",
				 other->name);
	if (leader != arranged->list.count)
		return error_new(EINVAL, "an event that traces must be the first of its group");
	vec_each(earlier, &arranged->list)
		if (earlier->attr.type == event->attr.type)
			return error_new(EINVAL, "a CPU can have only one SPE event; combine their "
						 "filters");
	return NULL;
}

/* Appends the groups that a trace leads, or else the others. */
static struct sonde_error *arrange(struct pmus *pmus, const struct sonde_events *events,
				   bool led_by_trace, struct sonde_events *arranged)
{
	size_t leader = 0;

	vec_each(given, &events->list) {
		const struct event *its_leader = &events->list.items[given->leader];
		struct event event = *given;

		if (event_fills_aux(its_leader) != led_by_trace)
			continue;
		if (given == its_leader)
			leader = arranged->list.count;

		struct sonde_error *error = check_aux_owner(arranged, leader, &event)
						    ?: prepare(pmus, &event, arranged, leader);

		if (error)
			return error_wrap(error, "cannot open %s", event.name);
		TRY(events_join(arranged, event, leader));
	}
	return NULL;
}

struct sonde_error *rules_apply(struct sonde_events *events)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(events_clear) struct sonde_events arranged = { 0 };

	TRY(arrange(&pmus, events, true, &arranged));
	TRY(arrange(&pmus, events, false, &arranged));
	events_clear(events);
	events->list = arranged.list;
	arranged = (struct sonde_events){ 0 };
	return NULL;
}
