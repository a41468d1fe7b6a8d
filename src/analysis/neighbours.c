#include "analysis/neighbours.h"

static void link_nodes(struct call_index *index)
{
	const struct call_node *nodes = index->tree->nodes.items;

	for (uint32_t i = (uint32_t)index->tree->nodes.count; i-- > 1;) {
		struct call_links *links = &index->links[i];
		struct call_links *parent = &index->links[nodes[i].parent];
		uint32_t *first_call = &index->first_calls[nodes[i].function->index];

		if (nodes[i].self)
			index->links[call_tree_owner(index->tree, i)].self += nodes[i].self;
		links->innermost = links->total += nodes[i].self;
		if (!links->total)
			continue;
		if (nodes[i].function == nodes[nodes[i].parent].function)
			parent->self_in_recursion += links->self + links->self_in_recursion;
		parent->total += links->total;
		links->sibling = parent->child;
		parent->child = i;
		links->next_call = *first_call;
		*first_call = i;
	}
}

/* Depth first. `open` has each function's last call on the path, and `outer` the one before. */
static void find_recursion(struct call_index *index, uint32_t *open, uint32_t *outer)
{
	const struct call_node *nodes = index->tree->nodes.items;
	struct call_links *links = index->links;

	for (uint32_t node = links[0].child; node;) {
		outer[node] = open[nodes[node].function->index];
		open[nodes[node].function->index] = node;
		links[node].is_recursive = outer[node];
		if (outer[node])
			links[outer[node]].innermost -= links[node].total;

		uint32_t next = links[node].child;

		for (; !next && node; node = nodes[node].parent) {
			open[nodes[node].function->index] = outer[node];
			next = links[node].sibling;
		}
		node = next;
	}
}

struct sonde_error *call_index_init(struct call_index *index, const struct call_tree *tree)
{
	size_t functions = call_tree_function_limit(tree);

	*index = (struct call_index){ tree, calloc(tree->nodes.count + 1, sizeof *index->links),
				      calloc(functions, sizeof *index->first_calls) };

	AUTO_FREE uint32_t *open = calloc(functions, sizeof *open);
	AUTO_FREE uint32_t *outer = calloc(tree->nodes.count + 1, sizeof *outer);

	TRY_ALLOC(index->links && index->first_calls && open && outer);
	link_nodes(index);
	find_recursion(index, open, outer);
	return NULL;
}

void call_index_free(struct call_index *index)
{
	free(TAKE(index->links));
	free(TAKE(index->first_calls));
}

struct sonde_error *trails_start(const struct call_index *index, const struct function *function,
				 enum direction direction, trail_list *trails)
{
	for (uint32_t node = index->first_calls[function->index]; node;
	     node = index->links[node].next_call) {
		const struct call_links *links = &index->links[node];
		struct trail trail = { function, node, links->self, links->innermost };

		if (direction == TO_CALLEES)
			trail.total = links->is_recursive ? 0 : links->total;
		TRY_ALLOC(!trail.total || vec_push(trails, trail));
	}
	return NULL;
}

/* Moves to the next caller that is another function. False if there is none. */
static bool step_out(const struct call_index *index, struct trail *trail)
{
	const struct call_node *nodes = index->tree->nodes.items;

	while (nodes[trail->node].function == trail->function)
		trail->node = nodes[trail->node].parent;
	trail->function = nodes[trail->node].function;
	return trail->function;
}

/* The callee of `top` after `node`, which is `top` at first; or 0. It looks through self-calls. */
static uint32_t next_callee(const struct call_index *index, uint32_t top, uint32_t node)
{
	const struct call_node *nodes = index->tree->nodes.items;
	const struct function *caller = nodes[top].function;

	do {
		uint32_t next = nodes[node].function == caller ? index->links[node].child : 0;

		for (; !next && node != top; node = nodes[node].parent)
			next = index->links[node].sibling;
		node = next;
	} while (nodes[node].function == caller);
	return node;
}

bool trails_go_on(const struct call_index *index, const struct trail *trails, size_t count,
		  enum direction direction)
{
	for (size_t i = 0; i < count; i++) {
		struct trail trail = trails[i];

		if (direction == TO_CALLERS ? step_out(index, &trail)
					    : next_callee(index, trail.node, trail.node) != 0)
			return true;
	}
	return false;
}

/* With that of the calls that it makes to itself, which get no step of their own. */
static uint64_t self_of(const struct call_index *index, uint32_t node)
{
	return index->links[node].self + index->links[node].self_in_recursion;
}

static struct sonde_error *add_callees(const struct call_index *index, uint32_t top,
				       trail_list *next)
{
	for (uint32_t node = top; (node = next_callee(index, top, node));) {
		struct trail trail = { index->tree->nodes.items[node].function, node,
				       self_of(index, node), index->links[node].total };

		TRY_ALLOC(vec_push(next, trail));
	}
	return NULL;
}

static int by_function(const void *left, const void *right)
{
	const struct trail *a = left, *b = right;

	return compare_u64(a->function->index, b->function->index);
}

struct sonde_error *trails_step(const struct call_index *index, const struct trail *trails,
				size_t count, enum direction direction, trail_list *next)
{
	for (size_t i = 0; i < count; i++) {
		struct trail trail = trails[i];

		if (direction == TO_CALLEES)
			TRY(add_callees(index, trail.node, next));
		else if (step_out(index, &trail))
			TRY_ALLOC(vec_push(next, trail));
	}
	vec_sort(next, by_function);
	return NULL;
}
