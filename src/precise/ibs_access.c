/* The data source and weights of an op, bit for bit as the kernel's driver gives them. */
#include <sonde/ibs.h>

#include "base/sized.h"
#include "precise/access.h"

struct place {
	uint16_t bits; /* for readers that do not know level numbers */
	uint8_t level, distance;
	bool is_remote;
};

static struct place place_of_source(const struct sonde_ibs_op *op)
{
	static const struct place places[SONDE_IBS_SOURCE_PEER_AGENT + 1] = {
		[SONDE_IBS_SOURCE_NODE_CACHE] = { PERF_MEM_LVL_L3 | PERF_MEM_LVL_REM_CCE1,
						  SONDE_LEVEL_ANY_CACHE, SONDE_DISTANCE_CORE },
		[SONDE_IBS_SOURCE_CCX_CACHE] = { PERF_MEM_LVL_L3, SONDE_LEVEL_L3 },
		[SONDE_IBS_SOURCE_NEAR_CACHE] = { PERF_MEM_LVL_REM_CCE1, SONDE_LEVEL_ANY_CACHE,
						  SONDE_DISTANCE_CORE, true },
		[SONDE_IBS_SOURCE_FAR_CACHE] = { PERF_MEM_LVL_REM_CCE2, SONDE_LEVEL_ANY_CACHE,
						 SONDE_DISTANCE_NODE, true },
		[SONDE_IBS_SOURCE_DRAM] = { PERF_MEM_LVL_LOC_RAM, SONDE_LEVEL_RAM },
		[SONDE_IBS_SOURCE_SLOW_DIMM] = { 0, SONDE_LEVEL_PERSISTENT },
		[SONDE_IBS_SOURCE_IO] = { PERF_MEM_LVL_IO, SONDE_LEVEL_IO },
		[SONDE_IBS_SOURCE_EXTENSION] = { 0, SONDE_LEVEL_CXL },
	};
	struct place place = places[op->source];
	bool is_memory = place.level == SONDE_LEVEL_RAM || place.level == SONDE_LEVEL_PERSISTENT ||
			 place.level == SONDE_LEVEL_CXL;

	if (is_memory && op->is_remote_node)
		return (struct place){ place.bits ? PERF_MEM_LVL_REM_RAM1 : 0, place.level,
				       SONDE_DISTANCE_NODE, true };
	return place;
}

static struct place place_of(const struct sonde_ibs_op *op)
{
	if (!(op->valid & SONDE_IBS_OP_HAS_L1))
		return (struct place){ PERF_MEM_LVL_UNC, SONDE_LEVEL_UNCACHED };
	if (!op->l1_miss)
		return (struct place){ PERF_MEM_LVL_L1, SONDE_LEVEL_L1 };
	if (op->valid & SONDE_IBS_OP_HAS_L2 && !op->l2_miss)
		return (struct place){ PERF_MEM_LVL_L2, SONDE_LEVEL_L2 };
	if (op->valid & SONDE_IBS_OP_HAS_SOURCE && place_of_source(op).level)
		return place_of_source(op);
	if (op->no_miss_buffer)
		return (struct place){ PERF_MEM_LVL_LFB, SONDE_LEVEL_FILL_BUFFER };
	return (struct place){ 0 };
}

static unsigned tlb_bits(const struct sonde_ibs_op *op)
{
	if (~op->valid & (SONDE_IBS_OP_HAS_ADDRESS | SONDE_IBS_OP_HAS_TLB))
		return PERF_MEM_TLB_NA;
	if (!op->l1_tlb_miss)
		return PERF_MEM_TLB_L1 | PERF_MEM_TLB_HIT;
	return PERF_MEM_TLB_L2 | (op->l2_tlb_miss ? PERF_MEM_TLB_MISS : PERF_MEM_TLB_HIT);
}

static uint64_t data_source_of(const struct sonde_ibs_op *op)
{
	union perf_mem_data_src source = { .val = DATA_SOURCE_UNKNOWN };
	struct place place = place_of(op);
	bool is_in_core = place.level == SONDE_LEVEL_L1 || place.level == SONDE_LEVEL_L2;

	source.mem_op = op->is_load ? PERF_MEM_OP_LOAD : PERF_MEM_OP_STORE;
	if (place.level) {
		source.mem_lvl = place.bits ? place.bits | PERF_MEM_LVL_HIT : 0;
		source.mem_lvl_num = place.level;
		source.mem_remote = place.is_remote;
		source.mem_hops = place.distance;
	}
	if (op->valid & SONDE_IBS_OP_HAS_LINE_STATE && !op->is_line_owned && !is_in_core)
		source.mem_snoop = PERF_MEM_SNOOP_HITM;
	if (op->is_locked)
		source.mem_lock = PERF_MEM_LOCK_LOCKED;
	source.mem_dtlb = tlb_bits(op);
	return source.val;
}

bool sonde_ibs_op_access(const struct sonde_ibs_op *op, struct sonde_access *access)
{
	bool uses_memory = op->valid & SONDE_IBS_OP_HAS_MEMORY;
	struct sonde_access ours =
		access_of_data_source(uses_memory ? data_source_of(op) : DATA_SOURCE_UNKNOWN);
	uint32_t valid = uses_memory ? op->valid : 0;

	if (valid & SONDE_IBS_OP_HAS_ADDRESS)
		ours.address = op->address;
	if (valid & SONDE_IBS_OP_HAS_PHYSICAL)
		ours.physical_address = op->physical_address;
	if (valid & SONDE_IBS_OP_HAS_PAGE_SIZE)
		ours.page_size = op->page_size;
	if (op->is_load && op->l1_miss) {
		ours.latency = op->miss_latency;
		ours.instruction_latency = op->tag_to_retire;
	}
	sized_export(access, &ours, sizeof ours);
	return uses_memory;
}
