#include "analysis/ranking.h"

static void split_add(struct wall_split *sum, const struct wall_split *part)
{
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++)
		sum->in[state] += part->in[state];
}

struct subtree {
	struct wall_split weight;
	uint32_t size;
	uint32_t start, next; /* in depth-first order: its own place, and its next child's */
};

/* Also lists the nodes in depth-first order, where each subtree is one run. */
static void measure_subtrees(const struct call_tree *tree, struct subtree *subtrees,
			     uint32_t *order)
{
	const struct call_node *nodes = tree->nodes.items;

	for (size_t i = tree->nodes.count; i-- > 1;) {
		subtrees[i].weight.in[state_at(nodes[i].function)] += nodes[i].self;
		split_add(&subtrees[nodes[i].parent].weight, &subtrees[i].weight);
		subtrees[nodes[i].parent].size += ++subtrees[i].size;
	}
	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		subtrees[i].start = subtrees[nodes[i].parent].next;
		subtrees[i].next = subtrees[i].start + 1;
		subtrees[nodes[i].parent].next += subtrees[i].size;
		order[subtrees[i].start] = i;
	}
}

struct function_tally {
	struct function_cost cost;
	uint32_t counted_up_to; /* in depth-first order */
};

static void add_self(struct function_tally *tallies, const struct call_tree *tree, uint32_t at)
{
	const struct call_node *nodes = tree->nodes.items;
	struct function_cost *cost =
		&tallies[nodes[call_tree_owner(tree, at)].function->index].cost;

	cost->self += nodes[at].self;
	cost->self_split.in[state_at(nodes[at].function)] += nodes[at].self;
}

struct sonde_error *function_costs(const struct call_tree *tree, cost_list *costs)
{
	const struct call_node *nodes = tree->nodes.items;
	size_t limit = call_tree_function_limit(tree);
	AUTO_FREE struct function_tally *tallies = calloc(limit, sizeof *tallies);
	AUTO_FREE struct subtree *subtrees = calloc(tree->nodes.count + 1, sizeof *subtrees);
	AUTO_FREE uint32_t *order = calloc(tree->nodes.count + 1, sizeof *order);

	TRY_ALLOC(tallies && subtrees && order);
	measure_subtrees(tree, subtrees, order);
	for (uint32_t at = 0; at + 1 < tree->nodes.count; at++) {
		const struct call_node *node = &nodes[order[at]];
		const struct subtree *subtree = &subtrees[order[at]];
		struct function_tally *tally = &tallies[node->function->index];

		if (node->self)
			add_self(tallies, tree, order[at]);
		if (!split_sum(&subtree->weight) || at < tally->counted_up_to)
			continue;
		tally->counted_up_to = at + subtree->size;
		tally->cost.function = node->function;
		tally->cost.total += split_sum(&subtree->weight);
		split_add(&tally->cost.total_split, &subtree->weight);
		tally->cost.depth = MIN(tally->cost.depth ?: UINT32_MAX, node->depth);
	}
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
