/* Says which piece is missing where a machine cannot sample precisely, or record branches. */
#pragma once

#include "kernel/pmu_rules.h"

MAKES_ERROR struct sonde_error *missing_core_pmu(int code);

/* For a unit that sysfs does not show. UNIT_NONE stands for the one that this CPU would have. */
MAKES_ERROR struct sonde_error *missing_unit(enum precise_unit unit, int code);

/* For an event that asks for precision, and has opened without it. */
MAKES_ERROR struct sonde_error *missing_precise_unit(const struct event *event);

/* Why the kernel refuses the precision, branch stack or unit of `attr`; NULL if they look fine. */
MUST_CHECK struct sonde_error *missing_for(const struct perf_event_attr *attr, pid_t tid, int code);
