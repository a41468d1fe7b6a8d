/* The events of this model of CPU, from libpfm4's tables, which are loaded on first use. */
#pragma once

#include <sonde/events.h>

#include "base/error.h"

/* Takes perf's spelling and libpfm4's. Adds nothing if `name` looks like neither. */
MUST_CHECK struct sonde_error *pfm_events_resolve(const char *name, struct sonde_events *found);

typedef struct sonde_error *pfm_visitor(void *context, const char *name, const char *description);

/* Visits each event, or each of its unit masks, in perf's spelling. */
MUST_CHECK struct sonde_error *pfm_events_each(pfm_visitor *visit, void *context);
