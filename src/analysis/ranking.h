/* The costliest functions and paths of a call tree. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/waiters.h"

struct function_cost {
	const struct function *function;
	uint64_t self;
	uint64_t total; /* a stack counts once, however often the function is in it */
	struct wall_split self_split, total_split; /* of a wall-clock profile */
	uint32_t depth;				   /* the least at which it occurs */
};

typedef VEC(struct function_cost) cost_list;

/* Every function in the tree, in no order. */
MUST_CHECK struct sonde_error *function_costs(const struct call_tree *tree, cost_list *costs);
void rank_by_self(cost_list *costs);
void rank_by_total(cost_list *costs);

/* The stacks that have weight, with recursion folded, heaviest first. */
struct hot_paths {
	struct call_tree tree;
	VEC(const struct call_node *) leaves;
};

/* Free them even if this fails. */
MUST_CHECK struct sonde_error *hot_paths_find(const struct call_tree *tree,
					      struct hot_paths *paths);
void hot_paths_free(struct hot_paths *paths);

typedef VEC(const struct function *) function_list;

/* Replaces `functions` with those of a path, outermost first. */
MUST_CHECK struct sonde_error *hot_path_at(const struct hot_paths *paths, size_t rank,
					   function_list *functions);
