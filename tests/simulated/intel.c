/* Intel's core PMUs, with PEBS and LBR. */
#include "base/file.h"
#include "simulated.h"

enum {
	PEBS_BUFFER_RECORDS = 64,
	EVENT_AND_UMASK = 0xffff,
	MEM_LOADS = 0x01cd,
	MEM_LOADS_AUX = 0x8203,
	MEM_STORES = 0x02cd,
	ALL_STORES = 0x82d0,
	ATOM_LOADS = 0x05d0,
	ATOM_STORES = 0x06d0,
	PEBS_REGISTERS = 0xff03ff, /* the general ones, IP and FLAGS */
};

static bool is(const struct sim_event *event, uint64_t code)
{
	return event->pmu && !is_generic(&event->attr) &&
	       (event->attr.config & EVENT_AND_UMASK) == code;
}

static bool is_skylake(const struct sim_pmu *pmu)
{
	char name[64] = "";

	file_read_line(pmu->directory, "caps/pmu_name", name, sizeof name);
	return equal(name, "skylake");
}

/* The fields that can be filled from the hardware's record alone, long after it was made. */
static uint64_t batchable_fields(const struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
			  PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER |
			  PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
			  PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CODE_PAGE_SIZE |
			  PERF_SAMPLE_WEIGHT_TYPE;

	if (!attr->use_clockid)
		fields |= PERF_SAMPLE_TIME;
	if (!is_skylake(event->pmu)) /* later ones have adaptive records */
		fields |= PERF_SAMPLE_BRANCH_STACK;
	if (attr->exclude_kernel && !(attr->sample_regs_user & ~(uint64_t)PEBS_REGISTERS))
		fields |= PERF_SAMPLE_REGS_USER;
	if (!(attr->sample_regs_intr & ~(uint64_t)PEBS_REGISTERS))
		fields |= PERF_SAMPLE_REGS_INTR;
	return fields;
}

static bool may_batch(const struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool counts_samples =
		attr->wakeup_events && !attr->watermark && !setting("SIMULATED_IGNORES_WAKEUPS");

	return attr->precise_ip && !attr->freq && !counts_samples && !attr->aux_sample_size &&
	       !(attr->sample_type & ~batchable_fields(event));
}

static bool lacks_auxiliary(const struct sim_event *event)
{
	if (!is(event, MEM_LOADS) || !(event->attr.sample_type & PERF_SAMPLE_DATA_SRC) ||
	    !pmu_has(event->pmu, "events/mem-loads-aux"))
		return false;
	each_event(other)
		if (other->leader == event->leader && is(other, MEM_LOADS_AUX))
			return false;
	return true;
}

static int init(struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->precise_ip > pmu_number(event->pmu, "caps/max_precise"))
		return EOPNOTSUPP;
	if (attr->precise_ip && !attr->sample_period)
		return EINVAL;
	event->is_silent = is(event, MEM_LOADS_AUX);
	event->may_batch = may_batch(event);
	return check_branch_filter(event) ?: lacks_auxiliary(event) ? ENODATA : 0;
}

/* The events of a CPU share one buffer, and one threshold for its interrupt. */
static bool all_may_batch(const struct sim_event *event)
{
	each_event(other)
		if (other->pmu == event->pmu && other->cpu == event->cpu &&
		    other->task == event->task && other->attr.precise_ip && !other->may_batch)
			return false;
	return event->may_batch;
}

/* False if the threshold of latency lets nothing through. */
static bool add_access(struct sim_event *event, struct tick *tick)
{
	bool loads = is(event, MEM_LOADS) || is(event, ATOM_LOADS);
	bool stores = is(event, MEM_STORES) || is(event, ALL_STORES) || is(event, ATOM_STORES);
	struct operation operation;

	if (!loads && !stores)
		return true;
	if (!next_operation(event, loads ? LOAD : STORE,
			    loads ? (uint16_t)event->attr.config1 + 1 : 0, &operation))
		return false;
	describe_access(event, &operation, &tick->sample);
	if (is_skylake(event->pmu)) /* it has no latency of the instruction */
		tick->sample.weight = operation.latency;
	return true;
}

static void on_tick(struct sim_event *event, struct tick *tick)
{
	if (has_branches(event))
		add_branches(event, tick);
	if (event->attr.precise_ip) {
		make_precise(event, tick);
		if (!add_access(event, tick))
			return;
	}
	if (all_may_batch(event))
		output_held(event, tick, PEBS_BUFFER_RECORDS);
	else
		output_sample(event, tick);
}

const struct driver intel_driver = { init, on_tick };
