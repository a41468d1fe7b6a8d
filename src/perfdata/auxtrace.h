/* The records that carry a hardware trace, and the clock of its timestamps. */
#pragma once

#include "abi/record.h"

/* As AUXTRACE_INFO has them. */
enum trace_type {
	TRACE_INTEL_PT = 1,
	TRACE_INTEL_BTS,
	TRACE_CORESIGHT,
	TRACE_ARM_SPE,
};

/* The others' bytes are not kept when they come through a pipe. */
static inline bool is_decodable(enum trace_type type)
{
	return type == TRACE_ARM_SPE || type == TRACE_CORESIGHT;
}

/* The body of an AUXTRACE record. Its `size` bytes of trace follow it. */
struct auxtrace_record {
	uint64_t size, offset, reference;
	uint32_t queue;
	int32_t tid, cpu;
};

static inline struct auxtrace_record auxtrace_of(const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	struct auxtrace_record auxtrace;

	take_copy(&body, &auxtrace, sizeof auxtrace);
	return auxtrace;
}

/* The bits of an AUX record's flags in which CoreSight tells the format of the bytes. */
enum {
	AUX_FORMAT_MASK = 0xff00,
	AUX_FORMAT_RAW = 0x100, /* those of one unit, without frames */
};

static inline bool aux_is_framed(uint64_t flags)
{
	return (flags & AUX_FORMAT_MASK) != AUX_FORMAT_RAW;
}

/* What an AUX record says has been written. The positions never wrap. */
struct aux_span {
	uint64_t start, end, flags;
};

static inline struct aux_span aux_span_of(const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint64_t offset = take_u64(&body), size = take_u64(&body), flags = take_u64(&body);

	if (flags & PERF_AUX_FLAG_OVERWRITE) /* the offset is then where it ends */
		return (struct aux_span){ offset - MIN(size, offset), offset, flags };
	return (struct aux_span){ offset, offset + MIN(size, UINT64_MAX - offset), flags };
}

/* From TIME_CONV. Its multiplier is 0 if there was none. */
struct trace_clock {
	uint64_t shift, multiplier, zero;
	uint64_t start, mask; /* of a counter that has fewer than 64 bits */
};

struct trace_clock take_trace_clock(struct cursor *body);

/* The time that other records have, by the formula in <linux/perf_event.h>. */
static inline uint64_t trace_clock_time(const struct trace_clock *clock, uint64_t ticks)
{
	ticks = clock->start + ((ticks - clock->start) & clock->mask);
	return clock->zero + (ticks >> clock->shift) * clock->multiplier +
	       ((ticks & (BIT(clock->shift) - 1)) * clock->multiplier >> clock->shift);
}
