/* Interned stacks: each distinct path from the root is one node. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "process/module.h"

struct call_node {
	const struct function *function; /* NULL at the root */
	uint32_t parent, depth;
	uint64_t self; /* the weight of the stacks that end here */
};

/* Node 0 is the root, and a parent comes before its children. */
struct call_tree {
	VEC(struct call_node) nodes;
	struct table children;
};

MUST_CHECK struct sonde_error *call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);

/* Moves `node` to its child for `function`, which is added if it is new. */
MUST_CHECK struct sonde_error *call_tree_descend(struct call_tree *tree,
						 const struct function *function, uint32_t *node);

/* One more than the greatest index of its functions. */
size_t call_tree_function_limit(const struct call_tree *tree);

/* The node that gets this one's weight as its own cost: a real function, or a wait's waiter. */
uint32_t call_tree_owner(const struct call_tree *tree, uint32_t node);

/* The same tree without recursion: a call to a function on the path goes back to its node. */
MUST_CHECK struct sonde_error *call_tree_fold_recursion(const struct call_tree *tree,
							struct call_tree *folded);
