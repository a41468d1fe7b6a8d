/* Arm's core PMU, which takes any precision and gives none, and SPE. */
#include "simulated.h"

enum {
	RECORDS_PER_TICK = 4,
	RESERVED_EVENTS = 0x715,
};

enum packet {
	END = 0x01,
	EVENTS = 0x52,
	DATA_SOURCE = 0x53,
	LOAD_OR_STORE = 0x49,
	BRANCH_OR_RETURN = 0x4a,
	CONTEXT = 0x64,
	TIMESTAMP = 0x71,
	TOTAL_LATENCY = 0x98,
	ISSUED_AFTER = 0x99,
	PC = 0xb0,
	BRANCH_TARGET = 0xb1,
	VIRTUAL_ADDRESS = 0xb2,
	PHYSICAL_ADDRESS = 0xb3,
};

#define TS_ENABLE BIT(0)
#define PA_ENABLE BIT(1)
#define PCT_ENABLE BIT(2)
#define NON_SECURE BIT(63)

static int init_core(struct sim_event *event)
{
	return check_branch_filter(event);
}

static void on_core_tick(struct sim_event *event, struct tick *tick)
{
	output_sample(event, tick);
}

const struct driver arm_driver = { init_core, on_core_tick };

static int init_spe(struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->config1 & RESERVED_EVENTS || attr->exclude_idle)
		return EOPNOTSUPP;
	if (attr->freq)
		return EINVAL;
	return attr->config & (PA_ENABLE | PCT_ENABLE) && geteuid() ? EACCES : 0;
}

static void put_packet(struct buffer *out, enum packet header, uint64_t payload)
{
	put_u8(out, header);
	put_bytes(out, &payload, (size_t)1 << (header >> 4 & 3));
}

static uint64_t code_address(const struct tick *tick)
{
	return tick->sample.ip % BIT(56) | NON_SECURE | (in_kernel(tick) ? BIT(61) : 0);
}

static uint64_t events_of(const struct operation *operation)
{
	const uint64_t retired = BIT(1), l1_and_tlb_access = BIT(2) | BIT(4);

	if (operation->kind == BRANCH)
		return retired;
	return retired | l1_and_tlb_access | (operation->misses_tlb ? BIT(5) : 0) |
	       (operation->level > L1 ? BIT(3) : 0) | (operation->level > L2 ? BIT(8) : 0) |
	       (operation->level > L3 ? BIT(9) : 0);
}

static void put_access(struct buffer *out, uint64_t config, const struct operation *operation)
{
	static const uint8_t neoverse_sources[] = { [L1] = 0, [L2] = 8, [L3] = 11, [RAM] = 14 };

	put_packet(out, LOAD_OR_STORE, operation->kind == STORE);
	put_packet(out, VIRTUAL_ADDRESS, operation->address);
	if (config & PA_ENABLE)
		put_packet(out, PHYSICAL_ADDRESS, PHYSICAL(operation->address) | NON_SECURE);
	if (operation->kind == LOAD)
		put_packet(out, DATA_SOURCE, neoverse_sources[operation->level]);
}

static void put_record(struct buffer *out, uint64_t config, const struct tick *tick,
		       const struct operation *operation)
{
	put_packet(out, PC, code_address(tick));
	if (!geteuid()) /* only who may see the kernel is told the thread */
		put_packet(out, CONTEXT, (uint32_t)tick->sample.tid);
	put_packet(out, EVENTS, events_of(operation));
	put_packet(out, TOTAL_LATENCY, operation->latency);
	put_packet(out, ISSUED_AFTER, MIN(ISSUE_LATENCY, operation->latency));
	if (operation->kind == BRANCH) {
		put_packet(out, BRANCH_OR_RETURN, 0);
		put_packet(out, BRANCH_TARGET, code_address(tick));
	} else {
		put_access(out, config, operation);
	}
	if (config & TS_ENABLE)
		put_packet(out, TIMESTAMP, counter_at(tick->sample.time));
	else
		put_u8(out, END);
}

static void on_spe_tick(struct sim_event *event, struct tick *tick)
{
	const struct perf_event_attr *attr = &event->attr;
	unsigned kinds = (attr->config & BIT(32) ? BRANCH : 0) |
			 (attr->config & BIT(33) ? LOAD : 0) | (attr->config & BIT(34) ? STORE : 0);
	AUTO_BUFFER struct buffer record = { 0 };
	struct operation operation;

	for (size_t i = 0; i < RECORDS_PER_TICK; i++) {
		if (!next_operation(event, kinds ?: ANY_KIND, attr->config2 & 0xfff, &operation) ||
		    attr->config1 & ~events_of(&operation))
			continue;
		record.size = 0;
		put_record(&record, attr->config, tick, &operation);
		output_trace(event, tick, &record);
	}
}

const struct driver spe_driver = { init_spe, on_spe_tick, .has_aux = true };
