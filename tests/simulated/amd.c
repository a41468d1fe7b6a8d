/* AMD's core PMU, and the two of IBS, to which it forwards precise events. */
#include "simulated.h"

enum {
	CYCLES = 0x76,
	RETIRED_OPS = 0xc1,
	PERIOD_IN_CONFIG = 0xffff,
	ZEN3_CAPS = 0x3ff,
	ZEN4_CAPS = 0xbff,
};

#define COUNTS_OPS BIT(19)
#define RANDOMIZES BIT(57)

static bool is_fetch(const struct sim_event *event)
{
	return equal(event->pmu->name, "ibs_fetch");
}

static uint64_t l3_miss_only(const struct sim_event *event)
{
	return pmu_has(event->pmu, "format/l3missonly") ? BIT(is_fetch(event) ? 59 : 16) : 0;
}

static uint64_t latency_filter(const struct sim_event *event)
{
	return pmu_has(event->pmu, "format/ldlat") ? event->attr.config1 & 0xfff : 0;
}

static bool refuses_excludes(const struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool filters = pmu_has(event->pmu, "format/swfilt") && attr->config2 & 1;

	return attr->exclude_host || attr->exclude_guest || attr->exclude_idle ||
	       (!filters && (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv));
}

static bool has_twin_in_group(const struct sim_event *event)
{
	each_event(other)
		if (other->leader == event->leader && other->pmu == event->pmu)
			return true;
	return false;
}

static int init_ibs(struct sim_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t known = PERIOD_IN_CONFIG | l3_miss_only(event) |
			 (is_fetch(event) ? RANDOMIZES : COUNTS_OPS);
	uint64_t in_config = (attr->config & PERIOD_IN_CONFIG) << 4,
		 latency = latency_filter(event);

	if (has_branches(event))
		return EOPNOTSUPP;
	if (attr->config & ~known || refuses_excludes(event) || has_twin_in_group(event) ||
	    (attr->sample_period && in_config) || (latency && (latency < 128 || latency > 2048)))
		return EINVAL;
	if (attr->freq)
		return 0;
	attr->sample_period = in_config ?: attr->sample_period & ~UINT64_C(15);
	return attr->sample_period < (is_fetch(event) ? 0x10 : 0x90) ? EINVAL : 0;
}

static void put_raw(const struct sim_event *event, struct tick *tick, const uint64_t *registers,
		    size_t size)
{
	uint32_t caps = pmu_has(event->pmu, "caps/zen4_ibs_extensions") ? ZEN4_CAPS : ZEN3_CAPS;

	memcpy(mempcpy(tick->raw, &caps, sizeof caps), registers, size);
	tick->sample.raw = (struct sonde_bytes){ tick->raw, sizeof caps + size };
}

static uint64_t max_count(const struct tick *tick)
{
	return MIN(tick->sample.period >> 4, PERIOD_IN_CONFIG);
}

/* A fetch fares as the load does that was drawn for it. */
static void describe_fetch(const struct sim_event *event, const struct operation *load,
			   struct tick *tick)
{
	const uint64_t valid = BIT(48) | BIT(49) | BIT(50) | BIT(52);
	uint64_t control = event->attr.config | valid | max_count(tick) |
			   (uint64_t)load->latency << 32 | (load->level > L1 ? BIT(51) : 0) |
			   (load->level > L2 ? BIT(58) : 0) |
			   (load->misses_tlb ? BIT(55) | BIT(56) : 0);
	uint64_t registers[] = { control, tick->sample.ip, PHYSICAL(tick->sample.ip), 0 };

	if (load->level == RAM && l3_miss_only(event))
		registers[0] |= BIT(61);
	put_raw(event, tick, registers, sizeof registers);
}

static uint64_t op_data3(const struct operation *operation)
{
	const uint64_t addresses_valid = BIT(17) | BIT(18), eight_bytes = 4 << 22;

	return (operation->kind == LOAD ? BIT(0) : BIT(1)) | addresses_valid | eight_bytes |
	       (operation->misses_tlb ? BIT(2) | BIT(3) : 0) |
	       (operation->level > L1 ? BIT(7) | (uint64_t)operation->latency << 32 : 0) |
	       (operation->level > L2 ? BIT(20) : 0);
}

static void describe_op(const struct sim_event *event, const struct operation *operation,
			struct tick *tick)
{
	const uint64_t valid = BIT(17) | BIT(18), taken_branch = BIT(35) | BIT(37);
	const uint64_t sources[] = { [L3] = l3_miss_only(event) ? 1 : 2, [RAM] = 3 };
	struct sonde_sample *sample = &tick->sample;
	uint64_t registers[8] = { event->attr.config | valid | max_count(tick), sample->ip,
				  (uint64_t)(operation->latency + ISSUE_LATENCY) << 16 | 1 };

	if (operation->kind == BRANCH) {
		registers[2] |= taken_branch;
		registers[7] = sample->ip;
	} else {
		registers[3] = sources[operation->level];
		registers[4] = op_data3(operation);
		registers[5] = operation->address;
		registers[6] = geteuid() ? 0 : PHYSICAL(operation->address);
		describe_access(event, operation, sample);
		if (operation->level == L1) /* only a miss has a latency */
			sample->weight = 0;
	}
	put_raw(event, tick, registers, sizeof registers);
}

static void on_ibs_tick(struct sim_event *event, struct tick *tick)
{
	const uint64_t beyond_l3 = 100;
	uint64_t least = event->attr.config & l3_miss_only(event) ? beyond_l3 : 0;
	struct operation operation;

	if (!next_operation(event, is_fetch(event) ? LOAD : ANY_KIND,
			    MAX(least, latency_filter(event)), &operation))
		return;
	make_precise(event, tick);
	(is_fetch(event) ? describe_fetch : describe_op)(event, &operation, tick);
	output_sample(event, tick);
}

const struct driver ibs_driver = { init_ibs, on_ibs_tick };

static int forward_to_ibs(struct sim_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	bool is_raw = attr->type == PERF_TYPE_RAW;
	bool is_cycles =
		is_raw ? attr->config == CYCLES : attr->type == PERF_TYPE_HARDWARE && !attr->config;

	if (attr->precise_ip > 2 || !(is_cycles || (is_raw && attr->config == RETIRED_OPS)))
		return EOPNOTSUPP;
	event->pmu = pmu_named("ibs_op");
	attr->config = is_cycles ? 0 : COUNTS_OPS;
	return event->pmu ? init_ibs(event) : ENOENT;
}

static int init_core(struct sim_event *event)
{
	return event->attr.precise_ip ? forward_to_ibs(event) : check_branch_filter(event);
}

static void on_core_tick(struct sim_event *event, struct tick *tick)
{
	if (has_branches(event))
		add_branches(event, tick);
	output_sample(event, tick);
}

const struct driver amd_driver = { init_core, on_core_tick };
