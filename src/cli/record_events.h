/* What `record` says about the events that it has opened. */
#pragma once

#include "kernel/sampler.h"
#include "perfdata/format.h"

/* One line for each way in which they fall short of what was asked. */
void say_shortfalls(const struct sonde_events *events);

/* For -v: each attr as it was last tried, and the mode that PEBS will be in. */
void print_attrs(const struct sonde_sampler *sampler, const struct features *features);
