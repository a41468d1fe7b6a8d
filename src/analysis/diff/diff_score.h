/* The test of one change: how many standard deviations it is from its drift. */
#pragma once

#include "analysis/diff/diff_noise.h"

/* The chances of a false alarm, in all. */
#define SELF_ALARMS 0.025
#define TOTAL_ALARMS 0.015
#define WHOLE_ALARMS 0.01

/* The logarithm of a factor. */
struct estimate {
	double mean, variance;
};

/* The noise of one pair of recordings. Variances are of the logarithms of costs. */
struct judge {
	struct diff *diff;
	const struct diff_rules *rules;
	double run_variance;   /* of a whole run */
	double own_variance;   /* of any function, beside the drift */
	double dispersion;     /* as in diff_outcome */
	double stall_share;    /* of the run, that a stall of the machine may add to a function */
	bool expects_no_drift; /* the runs are taken to have done the same work */
};

static inline double square(double x)
{
	return x * x;
}

/* The score that a standard normal variable passes, in either direction, with this chance. */
double threshold_for(double chance);
double threshold_of_self(const struct diff *diff, const struct change *self);

/* These are over both sides. */
double mean_share(const struct diff *diff, const struct change *change);
double blocked_part(const struct change *change);
bool is_mostly_blocked(const struct change *change);

/* Of the samples that one side lost. They are lost in bursts, so all may be of one function. */
double lost_cost(const struct diff *diff, enum side side);

/* Between runs, with what its few stretches add. */
double own_variance(const struct judge *judge, const struct change *change);

/* The number of independent samples that would measure its cost as well. */
double effective_count(const struct judge *judge, const struct change *change, enum side side);

void set_verdict(struct change *change, double score, double deviation, double threshold);

/* Sets its drift, its score and its verdict. */
void test_change(const struct judge *judge, struct change *change, struct estimate drift,
		 double threshold);
