/* Tells real changes from noise, and finds regressions. docs/diff.md states the model. */
#pragma once

#include "analysis/diff/diff.h"

#define USUAL_NOISE 0.08

/* Both numbers are fractions: 0.1 is 10%. */
struct diff_rules {
	double noise;	  /* by which two whole runs of one program may differ */
	bool only_shares; /* the runs did different amounts of work */
	bool has_limit;
	double limit;
};

struct diff_outcome {
	double drift;	   /* the factor by which the unchanged functions grew together */
	double dispersion; /* how many times the variance of independent samples is assumed */
	size_t changed;	   /* functions */
	double visible;	   /* the least of any function's own cost */

	/* The worst change that is above the limit, or NULL; and whose, or NULL for the whole's. */
	const struct change *regression;
	const struct diff_function *culprit;
};

/* Both sides must have a cost. */
MUST_CHECK struct sonde_error *diff_judge(struct diff *diff, const struct diff_rules *rules,
					  struct diff_outcome *outcome);

static inline double share_in(const struct diff *diff, const struct change *change, enum side side)
{
	return (double)change->costs[side].period / (double)diff->whole.costs[side].period;
}

/* The cost that it has gained beyond its drift. */
static inline double excess_of(const struct change *change)
{
	return (double)change->costs[AFTER].period -
	       change->drift * (double)change->costs[BEFORE].period;
}

/* These are not finite if it had no cost before. */
static inline double growth_of(const struct change *change)
{
	return (double)change->costs[AFTER].period / (double)change->costs[BEFORE].period - 1;
}

static inline double net_growth_of(const struct change *change)
{
	return (growth_of(change) + 1) / change->drift - 1;
}
