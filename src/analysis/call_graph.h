/*
 * The call graph of one row, as perf defines it. A sample that was taken in the row gives its whole
 * stack. Any other gives the part from where the row first comes, in the graph's direction.
 */
#pragma once

#include "analysis/rows.h"

struct graph_rules {
	bool callers_first;

	/* Branches are left out unless they have this period, and this part of all siblings'. */
	uint64_t least_period;
	double least_share;

	bool ignores_weight; /* in the order of siblings */
	bool (*comes_before)(const void *context, uint32_t a, uint32_t b);
	const void *context;
	size_t frame_count;
};

/* A run of frames in which no stack ends or turns off. */
struct branch {
	uint32_t parent, level;
	uint32_t rank; /* among its siblings */
	bool is_last;  /* of those that are kept */
	size_t first_frame, frame_count;
	struct weight total;
	struct weight below; /* what goes on beyond it, be that kept or not */
};

struct strand;
struct bundle;
typedef VEC(struct strand) strand_list;
typedef VEC(struct bundle) bundle_list;

/* All zeroes is an empty one. It can be built again and again, under the same rules. */
struct call_graph {
	VEC(struct branch) branches; /* depth first; branch 0 is the root, and has no frames */
	VEC(uint32_t) frames;

	strand_list waiting, ahead;
	bundle_list pending, found;
	VEC(uint32_t) routes;
	uint32_t *found_by_frame;
};

/* It follows only the branches that are kept. Many threads may build from the same rows. */
MUST_CHECK struct sonde_error *call_graph_build(struct call_graph *graph, const struct rows *rows,
						const struct row *row,
						const struct graph_rules *rules);
void call_graph_free(struct call_graph *graph);

/* Of the stacks that end with it. */
static inline struct weight branch_self(const struct branch *branch)
{
	struct weight self = branch->total;

	weight_add(&self, weight_negated(branch->below));
	return self;
}
