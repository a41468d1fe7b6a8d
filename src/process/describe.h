/* Gives sites their functions, the functions inlined there, and their source lines. */
#pragma once

#include "process/namer.h"
#include "process/namesakes.h"

/* What is not wanted is not looked for. */
enum want {
	WANT_NAMES = 1 << 0,
	WANT_STACKS = 1 << 1,
	WANT_INLINES = 1 << 2,
	WANT_LINES = 1 << 3,
	WANT_BRANCHES = 1 << 4,
	WANT_DATA = 1 << 5,
};

/* All zeroes, but for the namer. It owns the scopes that it gives sites, and their files. */
struct describer {
	struct namer *namer;
	VEC(struct scope *) blocks;
	struct table modules;	     /* what has been loaded, by module number */
	struct namesakes *namesakes; /* if set, scopes have the first function of each name */
};

/* `wants` is a sum of `enum want`. */
MUST_CHECK struct sonde_error *describe_sites(struct describer *describer, unsigned wants,
					      struct site *const *sites, size_t count);
void describer_free(struct describer *describer);
