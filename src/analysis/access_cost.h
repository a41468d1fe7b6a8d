/* What some memory accesses add up to. */
#pragma once

#include "base/base.h"

struct access_cost {
	uint64_t samples;
	uint64_t timed, latency; /* how many of them have a latency, and the sum of those */
};

static inline struct access_cost cost_of_access(uint64_t latency)
{
	return (struct access_cost){ 1, latency != 0, latency };
}

static inline void access_cost_add(struct access_cost *sum, struct access_cost cost)
{
	sum->samples += cost.samples;
	sum->timed += cost.timed;
	sum->latency += cost.latency;
}

/* The costlier comes first. */
static inline int compare_access_costs(struct access_cost a, struct access_cost b)
{
	return compare_u64(b.latency, a.latency) ?: compare_u64(b.samples, a.samples);
}
