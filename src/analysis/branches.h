/* The entries of branch stacks, summed by event, source and target. */
#pragma once

#include "pipeline/item.h"

struct branch_counts {
	uint64_t taken;
	uint64_t judged, mispredicted; /* the hardware may not say if it predicted them */
	uint64_t timed, cycles;	       /* nor how long it was since the branch before */
};

struct branch_sum {
	const struct site *source, *target;
	struct branch_counts counts;
};

struct event_branches {
	uint64_t samples;
	struct branch_counts whole;
	VEC(struct branch_sum) all;
	struct table by_ends; /* of no use once they are ranked */
};

/* By catalog index, up to the last event that had any. All zeroes is an empty one. */
typedef VEC(struct event_branches) branch_profile;

/* Takes any item, under WANT_BRANCHES. The filter's modules and functions choose among targets. */
MUST_CHECK struct sonde_error *branches_add(branch_profile *profile, const struct item *item);
void branches_free(branch_profile *profile);

void branches_rank_by_count(struct event_branches *event);
void branches_rank_by_mispredictions(struct event_branches *event);

/* Fails, saying how to record them, if no event has branch stacks. */
MUST_CHECK struct sonde_error *need_branches(const struct catalog *catalog);

/* The latest branches, as opposed to the calls that are under way. */
static inline bool has_branch_history(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}
