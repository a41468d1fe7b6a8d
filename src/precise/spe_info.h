/* What a recording tells of the CPUs that made its Arm SPE trace. */
#pragma once

#include "perfdata/description.h"

/* The implementer and the part number, of a MIDR_EL1. */
static inline uint32_t cpu_model(uint64_t midr)
{
	return (midr >> 12 & 0xff000) | (midr >> 4 & 0xfff);
}

enum {
	NEOVERSE_N1 = 0x41d0c,
};

struct spe_info {
	bool is_old; /* it has only the PMU's type, and whether each CPU had a buffer */
	uint32_t pmu_type;
	struct cursor header, cpus;
};

/* `words` are those of AUXTRACE_INFO. */
struct spe_info spe_info_of(struct cursor words);

/* The words of the next CPU, which start with a magic, its number and how many follow. */
struct cursor take_spe_cpu(struct cursor *cpus);

/* All zeroes if it is not known. */
struct spe_cpu {
	uint64_t midr, known_events;
};

/* Under -1, a thread may have run on any CPU, so they must all be alike. */
struct spe_cpu spe_cpu_of(const struct description *recording, int32_t number);
