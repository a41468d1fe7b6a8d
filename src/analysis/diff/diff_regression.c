#include "analysis/diff/diff_regression.h"

#define LEAST_BLAMED 0.01 /* the share below which a function is no regression */

static bool is_regression(const struct diff *diff, const struct diff_rules *rules,
			  const struct change *change)
{
	return change->verdict == GAINED && change->costs[BEFORE].period &&
	       net_growth_of(change) > rules->limit &&
	       (rules->only_shares || growth_of(change) > 0) &&
	       share_in(diff, change, AFTER) >= LEAST_BLAMED;
}

/* A new function has no growth of its own, and may be an old one under another name. */
static bool is_costly_newcomer(const struct diff *diff, const struct diff_rules *rules,
			       const struct change *self, double freed)
{
	return self->verdict == GAINED && !self->costs[BEFORE].period &&
	       (excess_of(self) - freed) / self->drift >
		       rules->limit * (double)diff->whole.costs[BEFORE].period;
}

static void blame(struct diff_outcome *outcome, const struct diff_function *function,
		  const struct change *change)
{
	if (!outcome->regression || excess_of(change) > excess_of(outcome->regression)) {
		outcome->regression = change;
		outcome->culprit = function;
	}
}

void diff_find_regression(const struct diff *diff, const struct diff_rules *rules,
			  struct diff_outcome *outcome)
{
	double freed = 0;

	vec_each(function, &diff->functions)
		freed -= function->self.verdict == LOST ? excess_of(&function->self) : 0;
	vec_each(function, &diff->functions)
		if (is_regression(diff, rules, &function->self) ||
		    is_costly_newcomer(diff, rules, &function->self, freed))
			blame(outcome, function, &function->self);
	if (outcome->regression)
		return;
	vec_each(function, &diff->functions)
		if (is_regression(diff, rules, &function->total))
			blame(outcome, function, &function->total);
	if (!outcome->regression && is_regression(diff, rules, &diff->whole))
		blame(outcome, NULL, &diff->whole);
}
