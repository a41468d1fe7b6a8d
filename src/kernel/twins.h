/*
 * A thread that starts while we attach to its process may have inherited all, some or none of the
 * events, and nothing tells which. So it gets its own as well, and this drops the samples that
 * come twice: for each thread and lane, the first descriptor to be heard from is kept. A lane is
 * one event on one CPU.
 */
#pragma once

#include "abi/record.h"
#include "base/table.h"

/* All zeroes is one that keeps everything. */
struct twins {
	size_t lane_count;
	struct table first_id;
};

MUST_CHECK struct sonde_error *twins_expect(struct twins *twins, size_t lane_count);
void twins_free(struct twins *twins);

/* These two are async-signal-safe. */
bool twins_is_second(struct twins *twins, const struct sonde_sample *sample, size_t lane);
void twins_forget(struct twins *twins, int32_t tid);
