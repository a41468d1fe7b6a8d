/* The tracepoint formats that a perf.data file needs in order to be read. */
#pragma once

#include "base/buffer.h"
#include "kernel/events.h"

/* Appends the body of the TRACING_DATA feature; nothing if no event is a tracepoint. */
MUST_CHECK struct sonde_error *tracing_data_build(const struct sonde_events *events,
						  struct buffer *out);
