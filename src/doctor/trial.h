/* Runs checks, each in its own process, so that a crash or a hang is a finding like any other. */
#pragma once

#include "base/vec.h"
#include "doctor/check.h"
#include "doctor/child.h"

struct trial {
	const struct check *check;
	struct finding finding;
	struct child child;
};

typedef VEC(struct trial) trial_list;

/* Fills in each finding. They run side by side, so `time_limit` is for all of them, in ns. */
MUST_CHECK struct sonde_error *trials_run(trial_list *trials, uint64_t time_limit);
