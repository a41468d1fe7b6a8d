/*
 * IBS in a recording: which events have its registers, and what CPU to decode them for.
 *
 * `record -R -e ibs_op//` samples no data source, weight or address, but they are all in the
 * registers. So memory reports ask has_data_sources, and not the attr alone.
 */
#pragma once

#include <sonde/ibs.h>

#include "perfdata/format.h"

/* All zeroes is a machine without IBS. */
struct recorded_ibs {
	uint32_t fetch_type, op_type;
	struct sonde_ibs_cpu cpu;
};

/* Keep the result: it goes through all the machine's PMUs. */
struct recorded_ibs recorded_ibs_of(const struct features *features);

/* As far as the attr alone can tell. */
static inline bool may_have_ibs_registers(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_RAW && attr->type != PERF_TYPE_SOFTWARE &&
	       attr->type != PERF_TYPE_TRACEPOINT;
}

/* As recorded_ibs_of, for one event's sake: it costs nothing unless that event may have registers.
 */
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
 * The access of any sample. IBS registers supply the fields that are missing or empty, so the
 * address may not be sample->address. The operation of an op that uses no memory is unknown.
 */
struct sonde_access recorded_access(const struct recorded_ibs *ibs,
				    const struct perf_event_attr *attr,
				    const struct sonde_sample *sample);

/* Sets the sample's own members from that. */
void complete_from_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr,
			     struct sonde_sample *sample);
