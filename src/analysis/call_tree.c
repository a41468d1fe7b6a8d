#include "analysis/call_tree.h"

#include "analysis/waiters.h"

struct sonde_error *call_tree_init(struct call_tree *tree)
{
	*tree = (struct call_tree){ 0 };
	TRY_ALLOC(vec_push(&tree->nodes, (struct call_node){ 0 }));
	return NULL;
}

void call_tree_free(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	table_free(&tree->children);
}

static uint64_t edge_key(uint32_t parent, const struct function *function)
{
	return (uint64_t)parent << 32 | function->index;
}

struct sonde_error *call_tree_descend(struct call_tree *tree, const struct function *function,
				      uint32_t *node)
{
	struct table_slot *edge = table_insert(&tree->children, edge_key(*node, function));

	TRY_ALLOC(edge);
	if (!edge->number) {
		struct call_node child = { function, *node, tree->nodes.items[*node].depth + 1 };

		TRY_ALLOC(tree->nodes.count < UINT32_MAX && vec_push(&tree->nodes, child));
		edge->number = tree->nodes.count - 1;
	}
	*node = (uint32_t)edge->number;
	return NULL;
}

/* An edge back up the path is kept like any other, so each is searched for only once. */
static struct sonde_error *descend_or_return(struct call_tree *tree,
					     const struct function *function, uint32_t *node)
{
	uint64_t key = edge_key(*node, function);
	uint32_t ancestor = table_find(&tree->children, key) ? 0 : *node;

	while (ancestor && tree->nodes.items[ancestor].function != function)
		ancestor = tree->nodes.items[ancestor].parent;
	if (ancestor) {
		struct table_slot *edge = table_insert(&tree->children, key);

		TRY_ALLOC(edge);
		edge->number = ancestor;
	}
	return call_tree_descend(tree, function, node);
}

struct sonde_error *call_tree_fold_recursion(const struct call_tree *tree, struct call_tree *folded)
{
	AUTO_FREE uint32_t *folded_node = calloc(tree->nodes.count + 1, sizeof *folded_node);

	TRY(call_tree_init(folded));
	TRY_ALLOC(folded_node);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct call_node *node = &tree->nodes.items[i];

		folded_node[i] = folded_node[node->parent];
		TRY(descend_or_return(folded, node->function, &folded_node[i]));
		folded->nodes.items[folded_node[i]].self += node->self;
	}
	return NULL;
}

size_t call_tree_function_limit(const struct call_tree *tree)
{
	size_t limit = 1;

	for (size_t i = 1; i < tree->nodes.count; i++)
		limit = MAX(limit, (size_t)tree->nodes.items[i].function->index + 1);
	return limit;
}

uint32_t call_tree_owner(const struct call_tree *tree, uint32_t node)
{
	const struct call_node *nodes = tree->nodes.items;

	if (is_wait(nodes[node].function))
		for (uint32_t at = node; at; at = nodes[at].parent)
			if (!nodes[at].function->is_inlined &&
			    !is_means_of_waiting(nodes[at].function))
				return at;
	while (nodes[node].function->is_inlined && nodes[node].parent)
		node = nodes[node].parent;
	return node;
}
