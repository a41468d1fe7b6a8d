#include "precise/access.h"

#include "base/sized.h"

const char *sonde_level_name(enum sonde_level level)
{
	static const char *const names[] = {
		"N/A",	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
		"L0",	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM",
	};

	return names[(size_t)level < ARRAY_SIZE(names) ? level : SONDE_LEVEL_UNKNOWN];
}

static enum sonde_outcome outcome_of(bool is_hit, bool is_miss)
{
	return is_hit ? SONDE_OUTCOME_HIT : is_miss ? SONDE_OUTCOME_MISS : SONDE_OUTCOME_UNKNOWN;
}

/* Of several, the nearest. */
static void read_level_bits(struct sonde_access *access, uint64_t bits)
{
	static const struct {
		uint16_t bits;
		uint8_t level;
		bool is_remote;
	} levels[] = {
		{ PERF_MEM_LVL_L1, SONDE_LEVEL_L1 },
		{ PERF_MEM_LVL_LFB, SONDE_LEVEL_FILL_BUFFER },
		{ PERF_MEM_LVL_L2, SONDE_LEVEL_L2 },
		{ PERF_MEM_LVL_L3, SONDE_LEVEL_L3 },
		{ PERF_MEM_LVL_LOC_RAM, SONDE_LEVEL_RAM },
		{ PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, SONDE_LEVEL_RAM, true },
		{ PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, SONDE_LEVEL_ANY_CACHE, true },
		{ PERF_MEM_LVL_IO, SONDE_LEVEL_IO },
		{ PERF_MEM_LVL_UNC, SONDE_LEVEL_UNCACHED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		if (bits & levels[i].bits) {
			access->level = levels[i].level;
			access->is_remote |= levels[i].is_remote;
			return;
		}
	}
}

/* The lowest bit of each set of flags says "not available". */
struct sonde_access access_of_data_source(uint64_t data_source)
{
	union perf_mem_data_src source = { .val = data_source };
	unsigned hops = (unsigned)bit_field(data_source, 43, 45);
	struct sonde_access access = {
		.size = sizeof access,
		.data_source = data_source,
		.operation = (enum sonde_operation)__builtin_ffs(source.mem_op >> 1),
		.outcome = outcome_of(source.mem_lvl & PERF_MEM_LVL_HIT,
				      source.mem_lvl & PERF_MEM_LVL_MISS),
		.distance = hops <= SONDE_DISTANCE_BOARD ? hops : SONDE_DISTANCE_UNKNOWN,
		.snoop = source.mem_snoop >> 1 | source.mem_snoopx * SONDE_SNOOP_FORWARDED,
		.tlb = source.mem_dtlb / PERF_MEM_TLB_L1,
		.tlb_outcome = outcome_of(source.mem_dtlb & PERF_MEM_TLB_HIT,
					  source.mem_dtlb & PERF_MEM_TLB_MISS),
		.blocked = source.mem_blk & PERF_MEM_BLK_NA ? 0 : source.mem_blk >> 1,
		.region = (unsigned)bit_field(data_source, 46, 50),
		.is_remote = source.mem_remote,
		.is_locked = source.mem_lock & PERF_MEM_LOCK_LOCKED,
	};

	if (has_level_number(source))
		access.level = source.mem_lvl_num;
	else
		read_level_bits(&access, source.mem_lvl);
	return access;
}

void sonde_access_decode(const struct perf_event_attr *attr, const struct sonde_sample *sample,
			 struct sonde_access *access)
{
	bool has_source = attr->sample_type & PERF_SAMPLE_DATA_SRC || sample->data_source;
	struct sonde_access ours =
		access_of_data_source(has_source ? sample->data_source : DATA_SOURCE_UNKNOWN);
	union perf_sample_weight weight = { .full = sample->weight };

	ours.address = sample->address;
	ours.physical_address = sample->physical_address;
	ours.page_size = sample->data_page_size;
	ours.latency = sample_latency(attr, sample);
	if (has_weight_parts(attr)) {
		ours.instruction_latency = weight.var2_w;
		ours.retire_latency = weight.var3_w;
	}
	sized_export(access, &ours, sizeof ours);
}
