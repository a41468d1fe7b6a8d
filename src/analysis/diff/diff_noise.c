#include "analysis/diff/diff_noise.h"

#include <math.h>

#include "analysis/diff/diff_drift.h"
#include "analysis/diff/diff_regression.h"

#define OWN_NOISE 0.4	   /* a function's variation between runs, as a part of the whole's */
#define KERNEL_BURSTS 0.25 /* the share that interrupts may add, as a part of the noise */
#define STALL_TIME 3e6	   /* the nanoseconds that a stall of the machine adds to some function */
#define STALL_SHARE 0.1	   /* but at most this share, as a part of the noise */

/* Twice what was lost, as for cut stacks: there is other noise on top. */
static double doubt_from_losses(const struct diff *diff, enum side side)
{
	return 2 * lost_cost(diff, side);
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
			    (double)whole->costs[side].samples /
			    effective_count(judge, whole, side);
	if (!judge->rules->only_shares)
		set_verdict(whole, log1p(growth_of(whole)) / sqrt(variance), sqrt(variance),
			    threshold_for(WHOLE_ALARMS));
	excuse_losses(judge->diff, whole);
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

/* `shares` is the sum of all totals. Where its own cost changed, the total needs less proof. */
static void test_function(const struct judge *judge, struct diff_function *function,
			  struct estimate drift, double shares)
{
	const struct diff *diff = judge->diff;
	struct change *self = &function->self, *total = &function->total;

	if (!self->drift) /* measure_drift has not tested it */
		test_change(judge, self, drift, threshold_of_self(diff, self));
	test_change(judge, total, drift,
		    threshold_for(TOTAL_ALARMS * mean_share(diff, total) / shares));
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
	struct judge judge = {
		.diff = diff,
		.rules = rules,
		.run_variance = square(deviation),
		.own_variance = square(OWN_NOISE * deviation),
		.dispersion = 1,
		.expects_no_drift = !rules->only_shares,
	};
	struct estimate drift;
	double shares = 0;

	if (diff->is_time)
		judge.stall_share = fmin(STALL_TIME / (double)diff->whole.costs[BEFORE].period,
					 STALL_SHARE * rules->noise);
	test_whole(&judge);
	TRY(measure_drift(&judge, &drift));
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
