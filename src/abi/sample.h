/* The layout of samples and trailers, beyond the public decoder. */
#pragma once

#include "abi/record.h"

/* Newer than the oldest kernel headers that we build with. */
#define FORMAT_LOST BIT(4)
#define BRANCH_COUNTERS BIT(19)

/* perf's own use of the `reserved` bits of a branch, for those of a hardware trace. */
#define BRANCH_NOT_TAKEN BIT(0)

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static inline bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool counts_page_faults(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* The public decoder, but async-signal-safe. False if the record is too short. */
bool sample_decode(const struct perf_event_attr *attr, const struct perf_event_header *record,
		   struct sonde_sample *sample);

/* These find one field without decoding the rest. They give 0 where it is absent. */
uint64_t record_id(const struct perf_event_attr *attr, const struct perf_event_header *record);
uint64_t record_time(const struct perf_event_attr *attr, const struct perf_event_header *record);

/* The caller sees to it that the record fits in RECORD_MAX_SIZE. */
void sample_encode(struct buffer *out, uint16_t misc, const struct perf_event_attr *attr,
		   const struct sonde_sample *sample);
void trailer_encode(struct buffer *out, const struct perf_event_attr *attr,
		    const struct sonde_sample *trailer);

/* The register whose bit in `mask` is `number`, or 0 if it was not sampled. */
static inline uint64_t register_value(struct sonde_registers registers, uint64_t mask,
				      unsigned number)
{
	return registers.abi && mask & BIT(number)
		       ? registers.values[__builtin_popcountll(mask & (BIT(number) - 1))]
		       : 0;
}

/* The most stack that the kernel could have copied into this sample. */
size_t sample_stack_limit(const struct perf_event_attr *attr,
			  const struct perf_event_header *record,
			  const struct sonde_sample *sample);

/* One counter of a sample's `counters`, or of a read() from an event. */
struct counter {
	uint64_t value, id, lost;
	uint64_t time_enabled, time_running;
};

/* How many counters `bytes` holds, and the one at `index`, given the attr's read_format. */
size_t counters_count(uint64_t read_format, struct sonde_bytes bytes);
struct counter counters_at(uint64_t read_format, struct sonde_bytes bytes, size_t index);
