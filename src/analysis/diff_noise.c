#include "analysis/diff_noise.h"

#include <math.h>

#include "analysis/diff_regression.h"

/* The chances of a false alarm, in all. */
#define SELF_ALARMS 0.025
#define TOTAL_ALARMS 0.015
#define WHOLE_ALARMS 0.01

#define OWN_NOISE 0.4 /* a function's variation between runs, as a part of the whole's */
#define LONE_NOISE \
	0.5 /* and further, if it has but one stretch in each, and so a time of its own */
#define UNEVEN_DRIFT 0.5     /* and further, as a part of the drift */
#define KERNEL_BURSTS 0.25   /* the share that interrupts may add, as a part of the noise */
#define FAR_DRIFT 4	     /* times the noise: no machine drifts so far */
#define STALL_TIME 3e6	     /* the nanoseconds that a stall of the machine adds to some function */
#define STALL_SHARE 0.1	     /* but at most this share, as a part of the noise */
#define LEAST_STEADY 0.1     /* the share that shows, by not changing, that the machine has not */
#define MEDIAN_SQUARE 0.4549 /* of a standard normal variable */
#define POWER_SCORE 0.8416   /* which such a variable is below 4 times in 5 */

enum {
	FEWEST_SAMPLES = 10, /* on each side, for a function to tell of the drift */
	FEWEST_FOR_MEDIAN = 3,
	FEWEST_FOR_DISPERSION = 10,
	MOST_ROUNDS = 64,
	CHANCE_SAMPLES = 60, /* so many are taken to be a matter of chance, even in one stretch */
};

/* The logarithm of a factor. */
struct estimate {
	double mean, variance;
};

/* Estimates, each weighted by its precision. */
struct pool {
	double weight, sum;
};

/* A function with enough samples to tell of the drift. */
struct witness {
	struct change *change;
	struct estimate growth; /* with the variance of sampling alone */
	double threshold;
	bool is_outlier;
};

struct judge {
	struct diff *diff;
	const struct diff_rules *rules;
	double run_variance, own_variance, dispersion;
	bool expects_no_drift;
	double stall_share;
	VEC(struct witness) witnesses;
};

static void judge_free(struct judge *judge)
{
	vec_free(&judge->witnesses);
}

static double square(double x)
{
	return x * x;
}

/* The score that a standard normal variable passes, in either direction, with this chance. */
static double threshold_for(double chance)
{
	double low = 0, high = 16;

	while (high - low > 0.001) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
	}
	return high;
}

static double mean_share(const struct diff *diff, const struct change *change)
{
	return (share_in(diff, change, BEFORE) + share_in(diff, change, AFTER)) / 2;
}

static double grain_of(const struct cost *cost)
{
	return cost->period ? cost->squares / (double)cost->period : 0;
}

static double blocked_part(const struct change *change)
{
	const struct cost *costs = change->costs;

	return (double)(costs[BEFORE].blocked + costs[AFTER].blocked) /
	       (double)MAX(costs[BEFORE].period + costs[AFTER].period, 1);
}

static bool is_mostly_blocked(const struct change *change)
{
	return blocked_part(change) > 0.5;
}

/* The variance of its samples, as a part of what it would be if they were independent. */
static double roughness(const struct change *change)
{
	double samples = (double)(change->costs[BEFORE].samples + change->costs[AFTER].samples);
	double stretches = (double)change->stretches;

	return stretches ? fmin((stretches + CHANCE_SAMPLES) / samples, 1) : 1;
}

static double own_variance(const struct judge *judge, const struct change *change)
{
	double lone = change->stretches ? SIDES / fmax((double)change->stretches, SIDES) : 0;

	return judge->own_variance + lone * square(LONE_NOISE) * judge->run_variance;
}

/* The period of samples that are all alike, and would give a sum of the same variance. */
static double grain(const struct judge *judge, const struct change *change, enum side side)
{
	double least = is_mostly_blocked(change) ? BLOCKED_GRAIN
						 : grain_of(&judge->diff->whole.costs[side]);

	return roughness(change) * fmax(grain_of(&change->costs[side]), least);
}

static double count_of(const struct judge *judge, const struct change *change, enum side side)
{
	return (double)change->costs[side].period / grain(judge, change, side);
}

static double deviance(double count, double expected)
{
	return count > 0 ? 2 * count * log(count / expected) : 0;
}

/* The signed root of the likelihood ratio of two Poisson counts, shrunk for all other noise. */
static double score_of(const struct judge *judge, const struct change *change,
		       struct estimate drift, double *deviation)
{
	double before = count_of(judge, change, BEFORE), after = count_of(judge, change, AFTER);
	double odds = exp(drift.mean) * grain(judge, change, BEFORE) / grain(judge, change, AFTER);
	double due_before = (before + after) / (1 + odds), due_after = due_before * odds;
	double sampling = 1 / due_before + 1 / due_after;
	double ratio = fmax(deviance(before, due_before) + deviance(after, due_after), 0);
	double stall = judge->stall_share / mean_share(judge->diff, change);

	*deviation = sqrt(judge->dispersion * sampling + own_variance(judge, change) +
			  square(stall) + drift.variance);
	return copysign(sqrt(ratio * sampling) / *deviation, after - due_after);
}

static void decide(struct change *change, double score, double deviation, double threshold)
{
	change->score = score;
	change->visible = expm1((threshold + POWER_SCORE) * deviation);
	change->verdict = score > threshold ? GAINED : score < -threshold ? LOST : WITHIN_NOISE;
}

/* A slower machine does not sleep longer. A run that does more of everything does. */
static struct estimate drift_for(const struct judge *judge, const struct change *change,
				 struct estimate drift)
{
	const struct cost *cost = &change->costs[BEFORE];

	if (!cost->blocked || !judge->expects_no_drift)
		return drift;

	double rest = 1 - (double)cost->blocked / (double)cost->period;

	return (struct estimate){ log1p(rest * expm1(drift.mean)), square(rest) * drift.variance };
}

static void test(const struct judge *judge, struct change *change, struct estimate drift,
		 double threshold)
{
	drift = drift_for(judge, change, drift);
	change->drift = exp(drift.mean);
	change->visible = INFINITY;
	if (change->costs[BEFORE].period || change->costs[AFTER].period) {
		double deviation, score = score_of(judge, change, drift, &deviation);

		decide(change, score, deviation, threshold);
	}
}

/* Samples are lost in bursts, so all of them may have been of one function. */
static double doubt_from_losses(const struct diff *diff, enum side side)
{
	const struct cost *whole = &diff->whole.costs[side];

	/* Twice, as for cut stacks: there is other noise on top. */
	return 2 * (double)diff->lost[side] * (double)whole->period / (double)whole->samples;
}

static void excuse_losses(const struct diff *diff, struct change *change)
{
	double before = doubt_from_losses(diff, BEFORE);
	double doubt =
		change->verdict == GAINED ? before * change->drift : doubt_from_losses(diff, AFTER);

	if (fabs(excess_of(change)) < doubt)
		change->verdict = WITHIN_NOISE;
	/* Those lost after hide a growth, as those lost before excuse one. */
	if (change->costs[BEFORE].period)
		change->visible += (before + doubt_from_losses(diff, AFTER) / 2) /
				   (double)change->costs[BEFORE].period;
}

static void test_whole(const struct judge *judge)
{
	struct change *whole = &judge->diff->whole;
	double variance = judge->run_variance;

	whole->drift = 1;
	whole->visible = INFINITY;
	for (enum side side = BEFORE; side < SIDES; side++)
		variance += judge->diff->uncertain_samples[side] /
			    (double)whole->costs[side].samples / count_of(judge, whole, side);
	if (!judge->rules->only_shares)
		decide(whole, log1p(growth_of(whole)) / sqrt(variance), sqrt(variance),
		       threshold_for(WHOLE_ALARMS));
	excuse_losses(judge->diff, whole);
}

static double threshold_of_self(const struct diff *diff, const struct change *self)
{
	return threshold_for(SELF_ALARMS * mean_share(diff, self));
}

static struct sonde_error *find_witnesses(struct judge *judge)
{
	vec_each(function, &judge->diff->functions) {
		struct change *self = &function->self;
		double before = count_of(judge, self, BEFORE), after = count_of(judge, self, AFTER);

		if (fmin(before, after) < FEWEST_SAMPLES ||
		    (is_mostly_blocked(self) && !judge->rules->only_shares))
			continue;

		/* The logarithm of a count is biased, but not with half a sample more. */
		double mean = log1p(growth_of(self)) + log1p(0.5 / after) - log1p(0.5 / before);
		struct witness witness = { self,
					   { mean, 1 / before + 1 / after },
					   threshold_of_self(judge->diff, self) };

		TRY_ALLOC(vec_push(&judge->witnesses, witness));
	}
	return NULL;
}

static int by_value(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof *values, by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static bool is_beyond_machines(const struct judge *judge, double growth)
{
	return fabs(growth) > FAR_DRIFT * log1p(judge->rules->noise);
}

/*
 * Most functions do not change. So their median growth shows a busy machine, which slows some code
 * more than other; and their scatter shows how far samples depend on each other.
 */
static struct sonde_error *measure_scatter(struct judge *judge)
{
	const struct witness *witnesses = judge->witnesses.items;
	size_t count = judge->witnesses.count;

	if (count < FEWEST_FOR_MEDIAN)
		return NULL;

	AUTO_FREE double *values = calloc(count, sizeof *values);

	TRY_ALLOC(values);
	for (size_t i = 0; i < count; i++)
		values[i] = witnesses[i].growth.mean;

	double center = median(values, count), whole = log1p(growth_of(&judge->diff->whole));

	if (!judge->rules->only_shares && !is_beyond_machines(judge, center) && center * whole > 0)
		judge->own_variance += square(UNEVEN_DRIFT * fdim(fmin(fabs(center), fabs(whole)),
								  sqrt(judge->run_variance)));
	if (count < FEWEST_FOR_DISPERSION)
		return NULL;
	for (size_t i = 0; i < count; i++)
		values[i] = (square(witnesses[i].growth.mean - center) / MEDIAN_SQUARE -
			     own_variance(judge, witnesses[i].change)) /
			    witnesses[i].growth.variance;
	judge->dispersion = fmax(median(values, count), 1);
	return NULL;
}

static double variance_of(const struct judge *judge, const struct witness *witness)
{
	return judge->dispersion * witness->growth.variance + own_variance(judge, witness->change);
}

/* Adds the witness for a sign of 1, and takes it out for -1. */
static struct pool pooled(const struct judge *judge, struct pool pool,
			  const struct witness *witness, int sign)
{
	double weight = witness->is_outlier ? 0 : sign / variance_of(judge, witness);

	return (struct pool){ pool.weight + weight, pool.sum + weight * witness->growth.mean };
}

static struct pool pool_witnesses(const struct judge *judge)
{
	struct pool pool = { 0 };

	vec_each(witness, &judge->witnesses)
		pool = pooled(judge, pool, witness, 1);
	return pool;
}

/* Where the witnesses say little, the machine's usual speed counts, or else the whole's growth. */
static struct estimate drift_of(const struct judge *judge, struct pool pool)
{
	double weight = pool.weight + 1 / judge->run_variance;

	if (judge->expects_no_drift)
		return (struct estimate){ pool.sum / weight, 1 / weight };
	if (pool.weight > 1)
		return (struct estimate){ pool.sum / pool.weight, 1 / pool.weight };

	const struct change *whole = &judge->diff->whole;

	return (struct estimate){ log1p(growth_of(whole)),
				  1 / count_of(judge, whole, BEFORE) +
					  1 / count_of(judge, whole, AFTER) };
}

/* Tests each witness against all the others, and gives the one that stands out most, if any. */
static struct witness *test_witnesses(const struct judge *judge)
{
	struct pool all = pool_witnesses(judge);
	struct witness *worst = NULL;

	vec_each(witness, &judge->witnesses) {
		struct change *change = witness->change;

		test(judge, change, drift_of(judge, pooled(judge, all, witness, -1)),
		     witness->threshold);
		if (change->verdict && !witness->is_outlier &&
		    (!worst || fabs(change->score) > fabs(worst->change->score)))
			worst = witness;
	}
	return worst;
}

/* One at a time, since a function that has changed makes all others seem to go the other way. */
static void set_outliers_aside(const struct judge *judge)
{
	struct witness *worst;

	for (int round = 0; (worst = test_witnesses(judge)) && round < MOST_ROUNDS; round++)
		worst->is_outlier = true;
}

static bool is_steady(const struct judge *judge, const struct witness *witness)
{
	double variance = judge->run_variance + variance_of(judge, witness);

	return square(witness->growth.mean) < 4 * variance &&
	       fabs(witness->growth.mean) < fabs(log1p(growth_of(&judge->diff->whole))) / 3;
}

/*
 * The whole has changed by more than the machine explains. If a good part of it has not, the
 * others are to blame, however many they are. Otherwise the run did more of everything, or less.
 */
static void choose_reference(struct judge *judge)
{
	double steady[SIDES] = { 0 };

	vec_each(witness, &judge->witnesses)
		for (enum side side = BEFORE; side < SIDES && is_steady(judge, witness); side++)
			steady[side] += share_in(judge->diff, witness->change, side);
	/* On either side: what remains when a hot spot is mended was little beside it. */
	judge->expects_no_drift = fmax(steady[BEFORE], steady[AFTER]) >= LEAST_STEADY ||
				  blocked_part(&judge->diff->whole) >= LEAST_STEADY;
	if (judge->expects_no_drift &&
	    is_beyond_machines(judge, log1p(growth_of(&judge->diff->whole))))
		vec_each(witness, &judge->witnesses)
			witness->is_outlier = !is_steady(judge, witness);
}

static double excess_share(const struct diff *diff, const struct change *change)
{
	return excess_of(change) / (double)diff->whole.costs[AFTER].period;
}

/* A stack that is cut on one side only is missing from its outer functions' totals. */
static bool may_be_cut_off(const struct diff *diff, const struct diff_function *function)
{
	double cut = share_in(diff, &diff->cut, AFTER) - share_in(diff, &diff->cut, BEFORE);
	double gain = excess_share(diff, &function->total);

	return is_cut(function) || (gain * cut < 0 && fabs(gain) < 2 * fabs(cut));
}

/* Interrupts do other programs' work too, in bursts. */
static void excuse_interrupts(const struct judge *judge, struct change *change)
{
	if (fabs(excess_share(judge->diff, change)) < KERNEL_BURSTS * judge->rules->noise)
		change->verdict = WITHIN_NOISE;
}

/* `shares` is the sum of all totals. A real change of its own needs no second proof. */
static void test_function(const struct judge *judge, struct diff_function *function,
			  struct estimate drift, double shares)
{
	const struct diff *diff = judge->diff;
	struct change *self = &function->self, *total = &function->total;

	if (!self->drift) /* it is no witness */
		test(judge, self, drift, threshold_of_self(diff, self));
	test(judge, total, drift, threshold_for(TOTAL_ALARMS * mean_share(diff, total) / shares));
	if (self->verdict && self->score * total->score > 0 && fabs(total->score) > 2)
		total->verdict = self->verdict;
	excuse_losses(diff, self);
	excuse_losses(diff, total);
	if (!diff->has_totals || may_be_cut_off(diff, function))
		total->verdict = WITHIN_NOISE;
	if (function->function->module->kind == MODULE_KERNEL) {
		excuse_interrupts(judge, self);
		excuse_interrupts(judge, total);
	}
}

struct sonde_error *diff_judge(struct diff *diff, const struct diff_rules *rules,
			       struct diff_outcome *outcome)
{
	double deviation = fmax(log1p(rules->noise) / threshold_for(WHOLE_ALARMS), 1e-6);
	CLEANUP(judge_free)
	struct judge judge = { diff,
			       rules,
			       square(deviation),
			       square(OWN_NOISE * deviation),
			       1,
			       !rules->only_shares };

	if (diff->is_time)
		judge.stall_share = fmin(STALL_TIME / (double)diff->whole.costs[BEFORE].period,
					 STALL_SHARE * rules->noise);
	test_whole(&judge);
	TRY(find_witnesses(&judge));
	TRY(measure_scatter(&judge));
	if (diff->whole.verdict)
		choose_reference(&judge);
	set_outliers_aside(&judge);

	struct estimate drift = drift_of(&judge, pool_witnesses(&judge));
	double shares = 0;

	*outcome = (struct diff_outcome){ exp(drift.mean), judge.dispersion, .visible = INFINITY };
	vec_each(function, &diff->functions)
		shares += mean_share(diff, &function->total);
	vec_each(function, &diff->functions) {
		test_function(&judge, function, drift, shares);
		outcome->changed += function->self.verdict || function->total.verdict;
		outcome->visible = fmin(outcome->visible, function->self.visible);
	}
	if (rules->has_limit)
		diff_find_regression(diff, rules, outcome);
	return NULL;
}
