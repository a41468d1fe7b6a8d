#include "analysis/ranking.h"

struct tally {
	struct function_cost cost;
	size_t last_stack;
};

static size_t function_limit(const struct call_tree *tree)
{
	size_t limit = 1;

	for (size_t i = 1; i < tree->nodes.count; i++)
		limit = MAX(limit, (size_t)tree->nodes.items[i].function->index + 1);
	return limit;
}

static void add_stack(const struct call_tree *tree, size_t leaf, struct tally *tallies)
{
	const struct call_node *nodes = tree->nodes.items;

	tallies[nodes[leaf].function->index].cost.self += nodes[leaf].self;
	for (size_t at = leaf; at; at = nodes[at].parent) {
		struct tally *tally = &tallies[nodes[at].function->index];

		if (tally->last_stack != leaf)
			tally->cost.total += nodes[leaf].self;
		tally->last_stack = leaf;
		tally->cost.function = nodes[at].function;
		tally->cost.depth = MIN(tally->cost.depth ?: UINT32_MAX, nodes[at].depth);
	}
}

struct sonde_error *function_costs(const struct call_tree *tree, cost_list *costs)
{
	size_t limit = function_limit(tree);
	AUTO_FREE struct tally *tallies = calloc(limit, sizeof *tallies);

	TRY_ALLOC(tallies);
	for (size_t leaf = 1; leaf < tree->nodes.count; leaf++)
		if (tree->nodes.items[leaf].self)
			add_stack(tree, leaf, tallies);
	for (size_t i = 0; i < limit; i++)
		TRY_ALLOC(!tallies[i].cost.function || vec_push(costs, tallies[i].cost));
	return NULL;
}

static int by_total(const void *left, const void *right)
{
	const struct function_cost *a = left, *b = right;

	return compare_u64(b->total, a->total) ?: compare_u64(a->depth, b->depth) ?:
		       compare_u64(a->function->index, b->function->index);
}

static int by_self(const void *left, const void *right)
{
	const struct function_cost *a = left, *b = right;

	return compare_u64(b->self, a->self) ?: by_total(left, right);
}

void rank_by_self(cost_list *costs)
{
	vec_sort(costs, by_self);
}

void rank_by_total(cost_list *costs)
{
	vec_sort(costs, by_total);
}

static int by_weight(const void *left, const void *right)
{
	const struct call_node *const *a = left, *const *b = right;

	return compare_u64((*b)->self, (*a)->self) ?: (*a > *b) - (*a < *b);
}

struct sonde_error *hot_paths_find(const struct call_tree *tree, struct hot_paths *paths)
{
	*paths = (struct hot_paths){ 0 };
	TRY(call_tree_fold_recursion(tree, &paths->tree));
	vec_each(node, &paths->tree.nodes)
		TRY_ALLOC(!node->self || vec_push(&paths->leaves, node));
	vec_sort(&paths->leaves, by_weight);
	return NULL;
}

void hot_paths_free(struct hot_paths *paths)
{
	call_tree_free(&paths->tree);
	vec_free(&paths->leaves);
}

struct sonde_error *hot_path_at(const struct hot_paths *paths, size_t rank,
				function_list *functions)
{
	const struct call_node *node = paths->leaves.items[rank];

	functions->count = 0;
	TRY_ALLOC(vec_reserve(functions, node->depth));
	functions->count = node->depth;
	for (; node->depth; node = &paths->tree.nodes.items[node->parent])
		functions->items[node->depth - 1] = node->function;
	return NULL;
}
