/* From what the user asks for to the attrs that the kernel is given. */
#pragma once

#include "kernel/probe.h"
#include "record/options.h"
#include "unwind/rule.h"

/* Fills in options->events. `kernel_denied` says that they had to be limited to user mode. */
MUST_CHECK struct sonde_error *plan_events(const struct record_options *options,
					   const struct abilities *abilities,
					   const struct arch *arch, bool *kernel_denied);

MUST_CHECK struct sonde_error *plan_cpus(const struct record_options *options, struct cpus *online,
					 struct cpus *sampled);
