/* A line for each access, as `perf mem report -D` prints it. */
#pragma once

#include <sonde/access.h>

#include "pipeline/replay/replay.h"

struct mem_dump_options {
	enum sonde_operation only; /* the one to show, unless it is SONDE_OPERATION_UNKNOWN */
	const char *separator;	   /* NULL for a space */
	bool has_physical, has_page_size;
	bool omits_unnamed, keeps_mangled;
};

/* Runs the replay, and prints as it goes. */
MUST_CHECK struct sonde_error *print_mem_dump(struct replay *replay,
					      const struct mem_dump_options *options);
