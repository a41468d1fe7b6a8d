/* The fields of a data source, beyond the public model. */
#pragma once

#include <sonde/access.h>

#include "base/base.h"

#define DATA_SOURCE_UNKNOWN UINT64_C(0x1e05080021)

/*
 * Marks a read-modify-write in a sample's `transaction`, which neither IBS nor SPE uses. Its data
 * source stays that of a load, as the kernel and perf have it.
 */
#define LOAD_ALSO_STORES BIT(31)

static inline uint64_t bit_field(uint64_t word, unsigned first, unsigned last)
{
	return word >> first & (BIT(last - first + 1) - 1);
}

/* Whether the level is given as a number. Older kernels have only bits for it. */
static inline bool has_level_number(union perf_mem_data_src source)
{
	return source.mem_lvl_num && source.mem_lvl_num != PERF_MEM_LVLNUM_NA;
}

/* A weight that was not sampled has parts too: it comes from IBS's registers. */
static inline bool has_weight_parts(const struct perf_event_attr *attr)
{
	return !(attr->sample_type & PERF_SAMPLE_WEIGHT);
}

static inline uint64_t sample_latency(const struct perf_event_attr *attr,
				      const struct sonde_sample *sample)
{
	return has_weight_parts(attr) ? (union perf_sample_weight){ sample->weight }.var1_dw
				      : sample->weight;
}

/* Without addresses or latencies. */
struct sonde_access access_of_data_source(uint64_t data_source);
