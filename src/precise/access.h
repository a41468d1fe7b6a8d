/* The fields of a data source, beyond the public model. */
#pragma once

#include <sonde/access.h>

#include "base/base.h"

#define DATA_SOURCE_UNKNOWN UINT64_C(0x1e05080021)

static inline uint64_t bit_field(uint64_t word, unsigned first, unsigned last)
{
	return word >> first & (BIT(last - first + 1) - 1);
}

/* Whether the level is given as a number. Older kernels have only bits for it. */
static inline bool has_level_number(union perf_mem_data_src source)
{
	return source.mem_lvl_num && source.mem_lvl_num != PERF_MEM_LVLNUM_NA;
}

/* Without addresses or latencies. */
struct sonde_access access_of_data_source(uint64_t data_source);
