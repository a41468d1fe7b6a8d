/* The formats of `sonde export`, each in a file of its own. */
#pragma once

#include "analysis/wall_clock.h"

#define EMPTY_EXPORT "the export has no samples"

/* For the formats that hold names. All zeroes is the default. */
struct export_options {
	const char *event;
	enum weighing weight;
	bool omits_inlines, keeps_mangled;
};

struct export_job {
	struct replay *replay; /* open, and not yet run */
	int fd;
	bool can_seek, is_gzipped;
	struct export_options options;
	struct buffer *note; /* takes a line for the user, without its end */
};

MUST_CHECK struct sonde_error *export_perf(const struct export_job *job);
MUST_CHECK struct sonde_error *export_folded(const struct export_job *job);
MUST_CHECK struct sonde_error *export_pprof(const struct export_job *job);
MUST_CHECK struct sonde_error *export_firefox(const struct export_job *job);
