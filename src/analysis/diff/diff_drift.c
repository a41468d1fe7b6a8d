#include "analysis/diff/diff_drift.h"

#include <math.h>

#define UNEVEN_DRIFT 0.5     /* how far functions differ in their drift, as a part of it */
#define FAR_DRIFT 4	     /* times the noise: no machine drifts so far */
#define LEAST_STEADY 0.1     /* if this share of a run is unchanged, so is the machine */
#define MEDIAN_SQUARE 0.4549 /* of a standard normal variable */

enum {
	FEWEST_SAMPLES = 10, /* on each side, for a witness */
	FEWEST_FOR_MEDIAN = 3,
	FEWEST_FOR_DISPERSION = 10,
	MOST_ROUNDS = 64,
};

/* Estimates, each weighted by its precision. */
struct pool {
	double weight, sum;
};

/* A function with enough samples to have a say in the drift. */
struct witness {
	struct change *change;
	struct estimate growth; /* with the variance of sampling alone */
	double threshold;
	bool is_outlier;
};

typedef VEC(struct witness) witness_list;

static struct sonde_error *find_witnesses(const struct judge *judge, witness_list *all)
{
	vec_each(function, &judge->diff->functions) {
		struct change *self = &function->self;
		double before = effective_count(judge, self, BEFORE),
		       after = effective_count(judge, self, AFTER);

		if (fmin(before, after) < FEWEST_SAMPLES ||
		    (is_mostly_blocked(self) && !judge->rules->only_shares))
			continue;

		/* The logarithm of a count is biased, but not with half a sample more. */
		double mean = log1p(growth_of(self)) + log1p(0.5 / after) - log1p(0.5 / before);
		struct witness witness = { self,
					   { mean, 1 / before + 1 / after },
					   threshold_of_self(judge->diff, self) };

		TRY_ALLOC(vec_push(all, witness));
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

static bool is_too_far_for_drift(const struct judge *judge, double growth)
{
	return fabs(growth) > FAR_DRIFT * log1p(judge->rules->noise);
}

/*
 * Most functions do not change. So their median growth shows a busy machine, which slows some code
 * more than other; and their scatter shows how far samples depend on each other.
 */
static struct sonde_error *measure_scatter(struct judge *judge, const witness_list *all)
{
	const struct witness *witnesses = all->items;
	size_t count = all->count;

	if (count < FEWEST_FOR_MEDIAN)
		return NULL;

	AUTO_FREE double *values = calloc(count, sizeof *values);

	TRY_ALLOC(values);
	for (size_t i = 0; i < count; i++)
		values[i] = witnesses[i].growth.mean;

	double center = median(values, count), whole = log1p(growth_of(&judge->diff->whole));

	if (!judge->rules->only_shares && !is_too_far_for_drift(judge, center) &&
	    center * whole > 0)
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

static struct pool pool_witnesses(const struct judge *judge, const witness_list *all)
{
	struct pool pool = { 0 };

	vec_each(witness, all)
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
				  1 / effective_count(judge, whole, BEFORE) +
					  1 / effective_count(judge, whole, AFTER) };
}

/* Tests each witness against all the others, and gives the one that stands out most, if any. */
static struct witness *test_witnesses(const struct judge *judge, const witness_list *all)
{
	struct pool pool = pool_witnesses(judge, all);
	struct witness *worst = NULL;

	vec_each(witness, all) {
		struct change *change = witness->change;

		test_change(judge, change, drift_of(judge, pooled(judge, pool, witness, -1)),
			    witness->threshold);
		if (change->verdict && !witness->is_outlier &&
		    (!worst || fabs(change->score) > fabs(worst->change->score)))
			worst = witness;
	}
	return worst;
}

/* One at a time, since a function that has changed makes all others seem to go the other way. */
static void set_outliers_aside(const struct judge *judge, const witness_list *all)
{
	struct witness *worst;

	for (int round = 0; (worst = test_witnesses(judge, all)) && round < MOST_ROUNDS; round++)
		worst->is_outlier = true;
}

/* The size of its change, less what the cheaper side may have lost of it. */
static double least_change(const struct judge *judge, const struct witness *witness)
{
	enum side cheaper = witness->growth.mean > 0 ? BEFORE : AFTER;
	double cost = (double)witness->change->costs[cheaper].period;

	return fdim(fabs(witness->growth.mean), log1p(lost_cost(judge->diff, cheaper) / cost));
}

static bool is_steady(const struct judge *judge, const struct witness *witness)
{
	double variance = judge->run_variance + variance_of(judge, witness);
	double change = least_change(judge, witness);

	return square(change) < 4 * variance &&
	       change < fabs(log1p(growth_of(&judge->diff->whole))) / 3;
}

/*
 * The whole has changed by more than the machine explains. If a good part of it has not, the
 * others are to blame, however many they are. Otherwise the run did more of everything, or less.
 */
static void choose_reference(struct judge *judge, const witness_list *all)
{
	double steady[SIDES] = { 0 };

	vec_each(witness, all)
		for (enum side side = BEFORE; side < SIDES && is_steady(judge, witness); side++)
			steady[side] += share_in(judge->diff, witness->change, side);
	/* Either side will do: beside a hot spot that is now gone, the rest had a small share. */
	judge->expects_no_drift = fmax(steady[BEFORE], steady[AFTER]) >= LEAST_STEADY ||
				  blocked_part(&judge->diff->whole) >= LEAST_STEADY;
	if (judge->expects_no_drift &&
	    is_too_far_for_drift(judge, log1p(growth_of(&judge->diff->whole))))
		vec_each(witness, all)
			witness->is_outlier = !is_steady(judge, witness);
}

struct sonde_error *measure_drift(struct judge *judge, struct estimate *drift)
{
	AUTO_VEC witness_list witnesses = { 0 };

	TRY(find_witnesses(judge, &witnesses));
	TRY(measure_scatter(judge, &witnesses));
	if (judge->diff->whole.verdict)
		choose_reference(judge, &witnesses);
	set_outliers_aside(judge, &witnesses);
	*drift = drift_of(judge, pool_witnesses(judge, &witnesses));
	return NULL;
}
