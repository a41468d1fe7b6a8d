/* Uprobes by name: PATH:FUNCTION[+OFFSET][%return], or PATH:0xOFFSET[%return]. */
#pragma once

#include <sonde/events.h>

#include "base/error.h"

/* Adds nothing if `name` does not start with a file, or with what can only be meant as one. */
MUST_CHECK struct sonde_error *function_events_resolve(const char *name,
						       struct sonde_events *found);
