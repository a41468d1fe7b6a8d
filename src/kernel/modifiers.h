/* The letters after an event or a group, as in cycles:upp. */
#pragma once

#include "kernel/events.h"

/* Whether every letter is a modifier in perf, be it one that we lack. */
bool modifiers_recognized(const char *letters);
MUST_CHECK struct sonde_error *modifiers_check(const char *letters);

/* An event has its own modifiers and its group's. Both have been checked. */
MUST_CHECK struct sonde_error *modifiers_apply(const char *own, const char *group,
					       struct event *event);
