/* The callers or callees of a function, and theirs in turn. A stack counts once at each step. */
#pragma once

#include "analysis/call_tree.h"

enum direction {
	TO_CALLERS,
	TO_CALLEES,
};

struct call_links {
	uint32_t child, sibling;
	uint32_t next_call; /* of the same function */
	bool is_recursive;  /* the function is among its callers */
	uint64_t self, self_in_recursion, total;
	uint64_t innermost; /* what of the total passes through no further call of the function */
};

struct call_index {
	const struct call_tree *tree;
	struct call_links *links; /* by node */
	uint32_t *first_calls;	  /* by function */
};

/* Where a walk has got to in some of the stacks, and what those weigh. */
struct trail {
	const struct function *function;
	uint32_t node;
	uint64_t self, total;
};

typedef VEC(struct trail) trail_list;

/* Free it even if this fails. */
MUST_CHECK struct sonde_error *call_index_init(struct call_index *index,
					       const struct call_tree *tree);
void call_index_free(struct call_index *index);

/* Of a stack's calls of the function, callers start at the last, and callees at the first. */
MUST_CHECK struct sonde_error *trails_start(const struct call_index *index,
					    const struct function *function,
					    enum direction direction, trail_list *trails);

/* Whether a step would find anything. */
bool trails_go_on(const struct call_index *index, const struct trail *trails, size_t count,
		  enum direction direction);

/* Goes on to the next other function of each stack. Trails of one function end up adjacent. */
MUST_CHECK struct sonde_error *trails_step(const struct call_index *index,
					   const struct trail *trails, size_t count,
					   enum direction direction, trail_list *next);
