#include "analysis/diff/diff_score.h"

#include <math.h>

#define STRETCH_NOISE 0.5  /* a stretch's variation between runs, as a part of the whole's */
#define POWER_SCORE 0.8416 /* a standard normal variable is below this 4 times in 5 */

enum {
	CHANCE_SAMPLES = 60, /* so many are taken to be a matter of chance, even in one stretch */
};

double threshold_for(double chance)
{
	double low = 0, high = 16;

	while (high - low > 0.001) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
	}
	return high;
}

double mean_share(const struct diff *diff, const struct change *change)
{
	return (share_in(diff, change, BEFORE) + share_in(diff, change, AFTER)) / 2;
}

double threshold_of_self(const struct diff *diff, const struct change *self)
{
	return threshold_for(SELF_ALARMS * mean_share(diff, self));
}

/* The mean period, with each sample weighted by its own. */
static double weighted_period(const struct diff_cost *cost)
{
	return cost->period ? cost->squares / (double)cost->period : 0;
}

double blocked_part(const struct change *change)
{
	const struct diff_cost *costs = change->costs;

	return (double)(costs[BEFORE].blocked + costs[AFTER].blocked) /
	       (double)MAX(costs[BEFORE].period + costs[AFTER].period, 1);
}

bool is_mostly_blocked(const struct change *change)
{
	return blocked_part(change) > 0.5;
}

double lost_cost(const struct diff *diff, enum side side)
{
	const struct diff_cost *whole = &diff->whole.costs[side];

	return (double)diff->lost[side] * (double)whole->period / (double)whole->samples;
}

/* The variance of its samples, as a part of what it would be if they were independent. */
static double variance_factor(const struct change *change)
{
	double samples = (double)(change->costs[BEFORE].samples + change->costs[AFTER].samples);
	double stretches = (double)change->stretches;

	return stretches ? fmin((stretches + CHANCE_SAMPLES) / samples, 1) : 1;
}

double own_variance(const struct judge *judge, const struct change *change)
{
	double per_stretch = change->stretches ? SIDES / fmax((double)change->stretches, SIDES) : 0;

	return judge->own_variance + per_stretch * square(STRETCH_NOISE) * judge->run_variance;
}

/* The period of samples that are all alike, and would give a sum of the same variance. */
static double effective_period(const struct judge *judge, const struct change *change,
			       enum side side)
{
	double least = is_mostly_blocked(change) ? BLOCKED_PERIOD
						 : weighted_period(&judge->diff->whole.costs[side]);

	return variance_factor(change) * fmax(weighted_period(&change->costs[side]), least);
}

double effective_count(const struct judge *judge, const struct change *change, enum side side)
{
	return (double)change->costs[side].period / effective_period(judge, change, side);
}

static double deviance(double count, double expected)
{
	return count > 0 ? 2 * count * log(count / expected) : 0;
}

/* The signed root of the likelihood ratio of two Poisson counts, shrunk for all other noise. */
static double score_of(const struct judge *judge, const struct change *change,
		       struct estimate drift, double *deviation)
{
	double before = effective_count(judge, change, BEFORE),
	       after = effective_count(judge, change, AFTER);
	double odds = exp(drift.mean) * effective_period(judge, change, BEFORE) /
		      effective_period(judge, change, AFTER);
	double expected_before = (before + after) / (1 + odds),
	       expected_after = expected_before * odds;
	double sampling = 1 / expected_before + 1 / expected_after;
	double ratio = fmax(deviance(before, expected_before) + deviance(after, expected_after), 0);
	double stall = judge->stall_share / mean_share(judge->diff, change);

	*deviation = sqrt(judge->dispersion * sampling + own_variance(judge, change) +
			  square(stall) + drift.variance);
	return copysign(sqrt(ratio * sampling) / *deviation, after - expected_after);
}

void set_verdict(struct change *change, double score, double deviation, double threshold)
{
	change->score = score;
	change->visible = expm1((threshold + POWER_SCORE) * deviation);
	change->verdict = score > threshold ? GAINED : score < -threshold ? LOST : WITHIN_NOISE;
}

/* A slower machine does not sleep longer. A run that does more of everything does. */
static struct estimate drift_unless_blocked(const struct judge *judge, const struct change *change,
					    struct estimate drift)
{
	const struct diff_cost *cost = &change->costs[BEFORE];

	if (!cost->blocked || !judge->expects_no_drift)
		return drift;

	double rest = 1 - (double)cost->blocked / (double)cost->period;

	return (struct estimate){ log1p(rest * expm1(drift.mean)), square(rest) * drift.variance };
}

void test_change(const struct judge *judge, struct change *change, struct estimate drift,
		 double threshold)
{
	drift = drift_unless_blocked(judge, change, drift);
	change->drift = exp(drift.mean);
	change->visible = INFINITY;
	if (change->costs[BEFORE].period || change->costs[AFTER].period) {
		double deviation, score = score_of(judge, change, drift, &deviation);

		set_verdict(change, score, deviation, threshold);
	}
}
