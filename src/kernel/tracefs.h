/* The kernel's tracepoints, as tracefs lists them. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/vec.h"

struct tracepoint {
	char system[NAME_MAX + 1], name[NAME_MAX + 1];
	uint64_t id;
};

struct tracepoints {
	VEC(struct tracepoint) list;
};

/* A descriptor for the root of tracefs. Given the right, it need not be mounted. */
MUST_CHECK struct sonde_error *tracefs_open(int *tracefs);

/* Appends the tracepoints that match two shell patterns, of which there may be none. */
MUST_CHECK struct sonde_error *tracefs_match(int tracefs, const char *system, const char *name,
					     struct tracepoints *found);
void tracepoints_free(struct tracepoints *tracepoints);
