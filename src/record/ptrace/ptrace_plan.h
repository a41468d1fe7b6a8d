/* Whether ptrace can stand in for perf_event, and the event that its samples then belong to. */
#pragma once

#include "record/options.h"
#include "unwind/rule.h"

/*
 * Takes the error with which perf_event was refused. Either says that ptrace is used instead, and
 * fills in options->events and the catalog; or gives that error back, with what stands in the way.
 */
MUST_CHECK struct sonde_error *plan_ptrace(const struct record_options *options,
					   struct sonde_error *refusal, pid_t command,
					   const struct arch *arch, struct catalog *catalog);
