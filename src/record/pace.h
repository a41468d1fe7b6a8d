/* How often a recorder empties its rings without a wakeup: less often at low rates of sampling. */
#pragma once

#include "record/options.h"

struct pace {
	uint64_t latency;
	/* While programs keep starting, some may be deleted within moments, as by configure. */
	uint64_t latency_after_exec, span_after_exec;
};

static inline struct pace pace_of(const struct record_options *options)
{
	const uint64_t slowest_tick = 250 * NS_PER_MS;
	uint64_t period = MAX(options->frequency ? NS_PER_S / options->frequency : 0, NS_PER_MS);
	uint64_t latency = max_latency(options);

	if (chooses_wakeups(options))
		return (struct pace){ latency };
	latency = MIN(latency * (period / NS_PER_MS), slowest_tick);
	/* A program that is sampled has, as a rule, run for a period. */
	return (struct pace){ latency, MIN(MAX(period, 2 * NS_PER_MS), latency), 100 * NS_PER_MS };
}
