/* Frees the modules that a live machine has no more use for, so that a long run stays small. */
#pragma once

#include "process/machine.h"

/*
 * Keeps those that are mapped, open, or marked is_wanted, and clears the marks. They get new
 * numbers, so whatever else is kept by number must go. None may have a function.
 */
MUST_CHECK struct sonde_error *machine_prune(struct machine *machine);
