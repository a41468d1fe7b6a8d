/* Chooses the event that two recordings are compared by. */
#pragma once

#include "output/diff/diff.h"

/* Sets the sources' events: those called `wanted`, or if that is NULL, the first that both have. */
MUST_CHECK struct sonde_error *choose_events(struct comparison *comparison, const char *wanted);
