/*
 * IBS in a recording: which events have its registers, and what CPU to decode them for.
 *
 * Memory reports should use recorded_access and not sonde_access_decode, as `record -R -e ibs_op//`
 * samples no data source, weight or address: they are all in the registers.
 */
#pragma once

#include <sonde/ibs.h>

#include "perfdata/format.h"

/* All zeroes is a machine without IBS. */
struct recorded_ibs {
	uint32_t fetch_type, op_type;
	struct sonde_ibs_cpu cpu;
};

/* Keep the result. A stream's features come before its samples, but maybe after replay_open. */
struct recorded_ibs recorded_ibs_of(const struct features *features);

/* The same for one event's sake, and at no cost unless that event may have registers. */
struct recorded_ibs recorded_ibs_for(const struct features *features,
				     const struct perf_event_attr *attr);

bool has_fetch_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr);
bool has_op_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr);

/* Whether the event's samples say where in the memory system their data was. */
static inline bool has_data_sources(const struct recorded_ibs *ibs,
				    const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_DATA_SRC || has_op_registers(ibs, attr);
}

/*
 * The access of any sample. IBS registers supply the fields that the event does not sample, so
 * the address may not be sample->address. The operation of an op that uses no memory is unknown.
 */
struct sonde_access recorded_access(const struct recorded_ibs *ibs,
				    const struct perf_event_attr *attr,
				    const struct sonde_sample *sample);
