/*
 * A recording holds the names of its functions, but only their binary knows what was inlined in
 * them. Once that is rebuilt, inlined code would seem to be on the other side alone.
 */
#pragma once

#include "analysis/diff/diff_stretches.h"
#include "process/site.h"

struct described_side {
	struct sites *sites; /* of a pipeline that has ended */
	struct stretches *stretches;
	size_t event;
};

/*
 * Where either side lacks a function's binary, counts the code inlined in that function as its own.
 * If that changes anything, `missing` is set to one such module.
 */
MUST_CHECK struct sonde_error *fold_unknown_inlines(const struct described_side sides[2],
						    const struct module **missing);
