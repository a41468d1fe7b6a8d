/* The formats of a recording's tracepoints, from its TRACING_DATA feature. */
#pragma once

#include "base/cursor.h"
#include "output/tracepoint/tracepoint_text.h"

/* All zeroes, but for the context's finder. */
struct trace_formats {
	struct trace_context context;
	struct tep_handle *parser;
	struct table by_id;
	char *constants; /* holds the context's strings */
};

/* It forks, so call it early. Free the formats even if it fails. */
MUST_CHECK struct sonde_error *trace_formats_read(struct trace_formats *formats,
						  struct cursor data);
void trace_formats_free(struct trace_formats *formats);

/* For the `config` of a tracepoint's attr. NULL if the recording does not describe it. */
static inline const struct trace_format *trace_format_of(const struct trace_formats *formats,
							 uint64_t id)
{
	return table_pointer(&formats->by_id, id);
}
