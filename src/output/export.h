/* The formats of `sonde export`, each in a file of its own. */
#pragma once

#include "pipeline/replay.h"

struct export_job {
	struct replay *replay; /* open, and not yet run */
	int fd;
	bool can_seek;
};

MUST_CHECK struct sonde_error *export_perf(const struct export_job *job);
