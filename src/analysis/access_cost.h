/* What some memory accesses add up to. */
#pragma once

#include "base/base.h"

struct access_cost {
	uint64_t samples;
	uint64_t timed, latency; /* how many of them have a latency, and the sum of those */

	/* The same, weighted by the samples' periods. Shares come from these. */
	struct {
		uint64_t accesses, timed, latency;
	} weighted;
};

/* Of `samples` that are alike; `latency` is their sum. */
static inline struct access_cost cost_of_accesses(uint64_t samples, uint64_t latency,
						  uint64_t period)
{
	uint64_t timed = latency ? samples : 0;

	return (struct access_cost){
		samples, timed, latency, { samples * period, timed * period, latency * period }
	};
}

static inline void access_cost_add(struct access_cost *sum, struct access_cost cost)
{
	sum->samples += cost.samples;
	sum->timed += cost.timed;
	sum->latency += cost.latency;
	sum->weighted.accesses += cost.weighted.accesses;
	sum->weighted.timed += cost.weighted.timed;
	sum->weighted.latency += cost.weighted.latency;
}

/* The mean latency, or 0 if there is none. */
static inline uint64_t access_cost_mean(struct access_cost cost)
{
	return cost.timed ? (cost.weighted.latency + cost.weighted.timed / 2) / cost.weighted.timed
			  : 0;
}

/* The costlier comes first. */
static inline int compare_access_costs(struct access_cost a, struct access_cost b)
{
	return compare_u64(b.weighted.latency, a.weighted.latency)
		       ?: compare_u64(b.weighted.accesses, a.weighted.accesses);
}
