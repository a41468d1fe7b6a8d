/* --filter: a condition on a tracepoint's fields, or the addresses at which a trace is on. */
#pragma once

#include "kernel/events.h"

/* Adds to the filters of the events from `first` on. */
MUST_CHECK struct sonde_error *events_add_filter(struct sonde_events *events, size_t first,
						 const char *text);
