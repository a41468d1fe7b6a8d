/* A tracepoint's record as its print format describes it, and as JSON. */
#pragma once

#include "base/vec.h"
#include "output/json.h"
#include "output/tracepoint/tracepoint_value.h"

struct conversion;

/* All zeroes, but for the event. */
struct trace_format {
	struct tep_event *event;
	struct buffer literals;
	VEC(struct conversion) conversions;
};

MUST_CHECK struct sonde_error *trace_format_compile(struct trace_format *format);
void trace_format_free(struct trace_format *format);

/* The text is printable, but for the tabs and line ends that the format itself has. */
void put_trace(struct buffer *out, const struct trace_format *format,
	       const struct trace_record *record);

/* A member for each field. */
void json_trace_fields(struct json *json, const struct trace_format *format, struct sonde_bytes raw,
		       struct buffer *scratch);
