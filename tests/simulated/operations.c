/* The known values in samples. tests/system/simulated.py has the same table. */
#include "simulated.h"

enum {
	LINE_SIZE = 64,
	MISPREDICTED_EVERY = 4,
};

/* Each accesses a cache line of its own, so a sample's address says what the rest must be. */
static const struct operation operations[] = {
	{ LOAD, L1, 5 },	  { LOAD, L2, 40 }, { LOAD, L3, 90 },
	{ LOAD, RAM, 300, true }, { STORE, L1 },    { BRANCH },
};

bool next_operation(struct sim_event *event, unsigned kinds, uint64_t least_latency,
		    struct operation *operation)
{
	size_t first = (size_t)rand_r(&event->seed) >> 8;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		size_t index = (first + i) % ARRAY_SIZE(operations);

		*operation = operations[index];
		operation->address = (setting("SIMULATED_DATA") ?: PAGE) + index * LINE_SIZE;
		if (operation->kind & kinds && operation->latency >= least_latency)
			return true;
	}
	return false;
}

static uint64_t data_source(const struct operation *operation)
{
	static const uint64_t levels[] = {
		[L1] = PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1),
		[L2] = PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, L2),
		[L3] = PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3),
		[RAM] = PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM),
	};

	return (operation->kind == LOAD ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
	       levels[operation->level] | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(SNOOP, NONE) |
	       PERF_MEM_S(LOCK, NA) | PERF_MEM_S(BLK, NA) |
	       (operation->misses_tlb ? PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, MISS)
				      : PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, HIT));
}

void describe_access(const struct sim_event *event, const struct operation *operation,
		     struct sonde_sample *sample)
{
	sample->address = operation->address;
	sample->physical_address = PHYSICAL(operation->address);
	sample->data_page_size = PAGE;
	sample->data_source = data_source(operation);
	sample->weight = operation->latency;
	if (event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT && operation->latency)
		sample->weight |= (uint64_t)(operation->latency + ISSUE_LATENCY) << 32;
}

int check_branch_filter(const struct sim_event *event)
{
	const uint64_t kinds = PERF_SAMPLE_BRANCH_CALL_STACK - PERF_SAMPLE_BRANCH_ANY;
	uint64_t filter = event->attr.branch_sample_type;

	if (!has_branches(event))
		return 0;
	if (!(filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		return EINVAL;
	if (!pmu_number(event->pmu, "caps/branches"))
		return EOPNOTSUPP;
	if (!(filter & PERF_SAMPLE_BRANCH_CALL_STACK))
		return 0;
	if (event->pmu->driver != &intel_driver)
		return EOPNOTSUPP;
	return filter & kinds ? EINVAL : 0;
}

/* The branches are the calls that led here, as the frame pointers tell them. */
void add_branches(const struct sim_event *event, struct tick *tick)
{
	struct sonde_sample *sample = &tick->sample;
	size_t depth =
		MIN((size_t)pmu_number(event->pmu, "caps/branches"), ARRAY_SIZE(tick->branches));
	size_t user = 0;

	while (user < sample->chain_length && sample->chain[user++] != PERF_CONTEXT_USER)
		continue;
	sample->branches = tick->branches;
	for (size_t i = 0; i < depth && user + i + 1 < sample->chain_length; i++)
		tick->branches[sample->branch_count++] = (struct perf_branch_entry){
			.from = sample->chain[user + i + 1] - 1,
			.to = sample->chain[user + i] - (i > 0),
			.mispred = i % MISPREDICTED_EVERY == 1,
			.predicted = i % MISPREDICTED_EVERY != 1,
			.cycles = i + 1,
		};
	/* Whoever asks for the call stack has a program in which the kernel's walk gets nowhere. */
	if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		sample->chain_length = MIN(sample->chain_length, user + 1);
	if (event->attr.exclude_callchain_user && user &&
	    sample->chain[user - 1] == PERF_CONTEXT_USER)
		sample->chain_length = user - 1;
}

/* The interrupt, and so the stack, comes later than the instruction: here, a whole tick later. */
void make_precise(const struct sim_event *event, struct tick *tick)
{
	if (event->last.ip && event->last.ip >> 63 == tick->sample.ip >> 63)
		tick->sample.ip = event->last.ip;
	tick->misc |= PERF_RECORD_MISC_EXACT_IP;
}
