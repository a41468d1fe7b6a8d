/* The events that are counted unasked, which are perf's. */
#pragma once

#include "kernel/probe.h"

MUST_CHECK struct sonde_error *add_default_counts(struct sonde_events *events, bool on_cpus,
						  const struct abilities *abilities);

/* Each level, up to 3, adds further caches. */
MUST_CHECK struct sonde_error *add_detailed_counts(struct sonde_events *events, unsigned level);
