/* Two profiles of one event, joined by the names of their functions. */
#pragma once

#include "analysis/diff/diff_stretches.h"
#include "analysis/interner.h"
#include "analysis/profile.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

/* Blocked time is measured, not sampled. It counts as being as sure as samples of this period. */
#define BLOCKED_PERIOD 1e6

struct diff_cost {
	uint64_t period, samples;
	double squares;	  /* of the samples' periods */
	uint64_t blocked; /* a part of the period */
};

enum verdict {
	WITHIN_NOISE,
	GAINED,
	LOST,
};

struct change {
	struct diff_cost costs[SIDES];
	uint64_t stretches; /* of both sides; 0 for the whole */

	/* Set by diff_judge. */
	enum verdict verdict;
	double drift;	/* the factor by which it would have grown along with the rest */
	double score;	/* how far it is from that, in standard deviations */
	double visible; /* the least growth that would show 4 times in 5: 0.1 is 10% */
};

struct diff_function {
	const char *name;		 /* demangled, but not printable */
	const struct function *function; /* one of those that have the name */
	struct change self, total;
};

struct diff_stack {
	struct diff_cost costs[SIDES];
};

/* All zeroes is an empty one. */
struct diff {
	VEC(struct diff_function) functions;
	struct trie stacks;	     /* its keys index `functions` */
	VEC(struct diff_stack) ends; /* by node: the samples that were taken there */
	struct change whole, cut;
	bool has_totals, is_time, is_wall_clock;
	uint64_t lost[SIDES];		 /* samples, of any event */
	double uncertain_samples[SIDES]; /* the variance of the whole's number of samples */
	struct interner names, plain_names;
	size_t inlined_names;	     /* the first so many plain names are of inlined code */
	struct table numbers[SIDES]; /* by function index: its place in `functions`, plus 1 */
};

struct diff_source {
	const struct profile *profile; /* its contexts are those of period_class */
	const struct catalog_event *event;
	const struct stretches *stretches;
	size_t threads; /* that were sampled */
};

/* Periods in one class differ by a quarter at most, so their sum gives that of their squares. */
static inline uint32_t period_class(uint64_t period)
{
	int shift = 61 - __builtin_clzll(period | 4);

	return (uint32_t)shift * 4 + (uint32_t)(period >> shift);
}

/* The diff points into both sources. Free it even if this fails. */
MUST_CHECK struct sonde_error *diff_join(struct diff *diff,
					 const struct diff_source sources[SIDES]);
void diff_free(struct diff *diff);

static inline bool is_only_in(const struct diff_function *function, enum side side)
{
	return function->total.costs[side].samples && !function->total.costs[!side].samples;
}

static inline bool is_cut(const struct diff_function *function)
{
	return function->function->module == function->function->module->owner->cut;
}
