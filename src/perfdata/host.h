/* The features that describe this machine and this run. */
#pragma once

#include <time.h>

#include "kernel/events.h"
#include "perfdata/format.h"

/* The system, its CPU and PMUs, and the formats of the tracepoints among `events`. */
MUST_CHECK struct sonde_error *features_describe_host(struct features *features,
						      const struct sonde_events *events);
void features_describe_clock(struct features *features, clockid_t clock);

/* Says that the samples have branch stacks. */
void features_describe_branches(struct features *features);

/* `arguments` ends in NULL, and replaces any that were there. */
void features_describe_command_line(struct features *features, const char *const *arguments);
