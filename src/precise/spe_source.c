/* Where a record's data came from: by its CPU's own encoding if we know it, else by its events. */
#include <linux/perf_event.h>

#include <sonde/spe.h>

#include "precise/spe_info.h"

#define LEVEL(old, number) (PERF_MEM_S(LVL, old) | PERF_MEM_S(LVLNUM, number))
#define HIT(old, number) (LEVEL(old, number) | PERF_MEM_S(LVL, HIT))
#define MISS(level) (LEVEL(level, level) | PERF_MEM_S(LVL, MISS))
#define SNOOP(result) PERF_MEM_S(SNOOP, result)
#define PEER PERF_MEM_S(SNOOPX, PEER)
#define FAR PERF_MEM_S(REMOTE, REMOTE)

#define FROM_L1 (HIT(L1, L1) | SNOOP(NONE))
#define FROM_L2 (HIT(L2, L2) | SNOOP(NONE))
#define FROM_PEER_CORE (HIT(L2, L2) | PEER)
#define FROM_SYSTEM_CACHE (HIT(L3, L3) | SNOOP(HIT))
#define FROM_OTHER_CHIP (LEVEL(NA, NA) | FAR | PEER)
#define FROM_MEMORY (HIT(LOC_RAM, RAM) | SNOOP(NONE))

enum {
	SOURCES = 19,
};

static const uint64_t arm_sources[SOURCES] = {
	[0] = FROM_L1,
	[8] = FROM_L2,
	[9] = FROM_PEER_CORE,
	[10] = HIT(L3, L3) | PEER, /* this cluster */
	[11] = FROM_SYSTEM_CACHE,
	[12] = HIT(L3, L3) | PEER, /* another */
	[13] = FROM_OTHER_CHIP,
	[14] = FROM_MEMORY,
};

static const uint64_t ampere_sources[SOURCES] = {
	[0] = FROM_PEER_CORE, [3] = FROM_SYSTEM_CACHE, [5] = FROM_OTHER_CHIP,
	[7] = FROM_MEMORY,    [8] = FROM_L1,	       [9] = FROM_L2,
};

static const uint64_t hisilicon_sources[SOURCES] = {
	[0] = FROM_PEER_CORE,
	[1] = FROM_PEER_CORE | SNOOP(HITM),
	[2] = FROM_SYSTEM_CACHE,
	[3] = HIT(L3, L3) | SNOOP(HITM),
	[4] = HIT(REM_CCE1, L3) | PEER,
	[5] = HIT(REM_CCE1, L3) | PEER | SNOOP(HITM),
	[6] = LEVEL(REM_CCE2, ANY_CACHE) | FAR | PEER,
	[7] = LEVEL(REM_CCE2, ANY_CACHE) | FAR | PEER | SNOOP(HITM),
	[8] = FROM_MEMORY,
	[9] = HIT(REM_RAM1, RAM) | FAR,
	[13] = HIT(IO, IO) | SNOOP(NONE),
	[16] = FROM_L2,
	[17] = HIT(L2, L2) | SNOOP(HITM),
	[18] = FROM_L1,
};

static const uint64_t *sources_of(uint64_t midr)
{
	switch (cpu_model(midr)) {
	case NEOVERSE_N1:
	case 0x41d40: /* Neoverse V1 */
	case 0x41d44: /* Cortex-X1 */
	case 0x41d49: /* Neoverse N2 */
	case 0x41d4b: /* Cortex-A78C */
	case 0x41d4c: /* Cortex-X1C */
	case 0x41d4d: /* Cortex-A715 */
	case 0x41d4e: /* Cortex-X3 */
	case 0x41d4f: /* Neoverse V2 */
	case 0x41d81: /* Cortex-A720 */
	case 0x41d82: /* Cortex-X4 */
	case 0x41d84: /* Neoverse V3 */
	case 0x41d85: /* Cortex-X925 */
	case 0x41d87: /* Cortex-A725 */
	case 0x41d89: /* Cortex-A720AE */
	case 0x4e010: /* NVIDIA Olympus */
		return arm_sources;
	case 0xc0ac4: /* AmpereOne 1A */
		return ampere_sources;
	case 0x48d06: /* HIP12 */
		return hisilicon_sources;
	default:
		return NULL;
	}
}

/* A store's packet tells no level. */
static uint64_t from_packet(const struct sonde_spe_record *record, uint64_t midr, bool is_store)
{
	const uint64_t *sources = sources_of(midr);
	uint16_t source = (uint16_t)record->source;
	uint64_t known = sources && source < SOURCES ? sources[source] : 0;

	if (is_store)
		return known || (sources && sources != ampere_sources) ? LEVEL(NA, NA) | SNOOP(NA)
								       : 0;
	return known;
}

#define HITS(events, cache)                                                      \
	(((events) & (SONDE_SPE_##cache##_ACCESS | SONDE_SPE_##cache##_MISS)) == \
	 SONDE_SPE_##cache##_ACCESS)

/* The nearest cache that it hit, or else the farthest that it missed. */
static uint64_t level_of_load(uint64_t events)
{
	if (HITS(events, L1D))
		return HIT(L1, L1);
	if (events & SONDE_SPE_RECENTLY_FETCHED)
		return HIT(LFB, LFB);
	if (HITS(events, L2D))
		return HIT(L2, L2);
	if (HITS(events, LLC))
		return HIT(L3, L3);
	if (events & SONDE_SPE_LLC_MISS)
		return MISS(L3);
	if (events & SONDE_SPE_L2D_MISS)
		return MISS(L2);
	return events & SONDE_SPE_L1D_MISS ? MISS(L1) : LEVEL(NA, NA);
}

/* The farthest cache that it reached. */
static uint64_t level_of_store(uint64_t events)
{
	if (events & (SONDE_SPE_LLC_ACCESS | SONDE_SPE_LLC_MISS))
		return HITS(events, LLC) ? HIT(L3, L3) : MISS(L3);
	if (events & (SONDE_SPE_L2D_ACCESS | SONDE_SPE_L2D_MISS))
		return HITS(events, L2D) ? HIT(L2, L2) : MISS(L2);
	if (events & (SONDE_SPE_L1D_ACCESS | SONDE_SPE_L1D_MISS))
		return HITS(events, L1D) ? HIT(L1, L1) : MISS(L1);
	return LEVEL(NA, NA);
}

static uint64_t snoop_of(uint64_t events, uint64_t known_events)
{
	if (events & SONDE_SPE_SNOOPED)
		return events & SONDE_SPE_DATA_MODIFIED ? SNOOP(HITM) : SNOOP(HIT);
	return known_events & SONDE_SPE_SNOOPED ? SNOOP(NONE) : SNOOP(NA);
}

static uint64_t tlb_of(uint64_t events)
{
	if (events & SONDE_SPE_TLB_MISS)
		return PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS);
	return events & SONDE_SPE_TLB_ACCESS ? PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, HIT) : 0;
}

static uint64_t operation_and_level(const struct sonde_spe_record *record, uint64_t midr)
{
	if (record->operation.traits & SONDE_SPE_OP_STORE)
		return PERF_MEM_S(OP, STORE) |
		       (from_packet(record, midr, true) ?: level_of_store(record->events));
	if (record->operation.traits & SONDE_SPE_OP_LOAD)
		return PERF_MEM_S(OP, LOAD) |
		       (from_packet(record, midr, false) ?: level_of_load(record->events));
	return PERF_MEM_S(OP, NA) | (from_packet(record, midr, false) ?: LEVEL(NA, NA));
}

uint64_t sonde_spe_data_source(const struct sonde_spe_record *record, uint64_t midr,
			       uint64_t known_events)
{
	if (!(record->operation.traits & SONDE_SPE_OP_MEMORY))
		return 0;

	union perf_mem_data_src source = { operation_and_level(record, midr) };
	uint64_t events = record->events;

	return source.val | (source.mem_snoop ? 0 : snoop_of(events, known_events)) |
	       (events & SONDE_SPE_REMOTE ? FAR : 0) | tlb_of(events);
}
