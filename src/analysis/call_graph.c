/*
 * Strands move through the paths, a frame at a time, and those at the same frame are bundled. One
 * strand stands for a whole subtree, so the work follows the size of the graph, not the number of
 * stacks. Stacks that must not count in a subtree are cancelled by a strand of negative weight.
 */
#include "analysis/call_graph.h"

#include <math.h>

enum {
	LONGEST_TIE = 64, /* the most siblings of one weight that are ordered by frame */
};

struct strand {
	uint32_t node;
	uint32_t route; /* where its next node is in the routes; 0 if it takes every way */
	struct weight weight;
};

struct bundle {
	uint32_t frame;
	uint32_t parent, rank;
	bool is_last, is_kept;
	size_t first, count; /* among the waiting strands */
	struct weight weight;
};

struct grower {
	struct call_graph *graph;
	const struct graph_rules *rules;
	const struct trie_node *steps;
	const struct path_node *nodes;
};

void call_graph_free(struct call_graph *graph)
{
	vec_free(&graph->branches);
	vec_free(&graph->frames);
	vec_free(&graph->waiting);
	vec_free(&graph->ahead);
	vec_free(&graph->pending);
	vec_free(&graph->found);
	vec_free(&graph->routes);
	free(TAKE(graph->found_by_frame));
}

/* A strand ends where the frames do. */
static inline struct sonde_error *add_ahead(const struct grower *grower, struct strand strand)
{
	strand_list *ahead = &grower->graph->ahead;

	if (grower->nodes[strand.node].frame == NO_FRAME)
		return NULL;
	if (!grower->rules->callers_first && ahead->count &&
	    ahead->items[ahead->count - 1].node == strand.node)
		weight_add(&ahead->items[ahead->count - 1].weight, strand.weight);
	else
		TRY_ALLOC(vec_push(ahead, strand));
	return NULL;
}

/* The row's own samples come from the root, and not from where the row first is in their stack. */
static struct sonde_error *start_route(const struct grower *grower, uint32_t end)
{
	__typeof__(grower->graph->routes) *routes = &grower->graph->routes;
	uint32_t depth = grower->nodes[end].depth, start = (uint32_t)routes->count;
	struct weight weight = grower->steps[end].weight;
	uint32_t outermost = end;

	TRY_ALLOC(routes->count + depth < UINT32_MAX && vec_reserve(routes, depth + 1));
	routes->count += depth + 1;
	for (uint32_t i = depth + 1, node = end; i--; node = grower->steps[node].parent) {
		routes->items[start + i] = node;
		if (grower->nodes[node].row == grower->nodes[end].row)
			outermost = node;
	}
	TRY(add_ahead(grower, (struct strand){ routes->items[start], start + 1, weight }));
	return add_ahead(grower, (struct strand){ outermost, start + grower->nodes[outermost].depth,
						  weight_negated(weight) });
}

static struct sonde_error *start_inwards(const struct grower *grower, uint32_t node)
{
	if (grower->nodes[node].frame == NO_FRAME)
		return start_route(grower, node);
	if (grower->nodes[node].outer)
		return NULL;
	return add_ahead(grower, (struct strand){ node, 0, grower->steps[node].weight });
}

/* Only the innermost node of the row counts for a stack, so each cancels itself in the next. */
static struct sonde_error *start_outwards(const struct grower *grower, uint32_t node)
{
	const struct path_node *at = &grower->nodes[node];
	struct weight weight = grower->steps[node].weight;
	uint32_t first = at->frame == NO_FRAME ? grower->steps[node].parent : node;

	TRY(add_ahead(grower, (struct strand){ first, 0, weight }));
	return at->outer
		       ? add_ahead(grower, (struct strand){ at->outer, 0, weight_negated(weight) })
		       : NULL;
}

static struct sonde_error *advance(const struct grower *grower, struct strand strand)
{
	if (!grower->rules->callers_first) {
		strand.node = grower->steps[strand.node].parent;
		return add_ahead(grower, strand);
	}
	if (strand.route) {
		strand.node = grower->graph->routes.items[strand.route++];
		return add_ahead(grower, strand);
	}
	for (uint32_t child = grower->nodes[strand.node].first_child; child;
	     child = grower->nodes[child].next_sibling)
		TRY(add_ahead(grower, (struct strand){ child, 0, grower->steps[child].weight }));
	return NULL;
}

/* Finds the frames that the strands ahead are at, and gives the weight of them all. */
static struct sonde_error *find_bundles(const struct grower *grower, struct weight *weight)
{
	struct call_graph *graph = grower->graph;

	*weight = (struct weight){ 0 };
	graph->found.count = 0;
	vec_each(strand, &graph->ahead) {
		uint32_t frame = grower->nodes[strand->node].frame;
		uint32_t *index = &graph->found_by_frame[frame];

		if (*index >= graph->found.count || graph->found.items[*index].frame != frame) {
			*index = (uint32_t)graph->found.count;
			TRY_ALLOC(vec_push(&graph->found, (struct bundle){ frame }));
		}
		graph->found.items[*index].count++;
		weight_add(&graph->found.items[*index].weight, strand->weight);
		weight_add(weight, strand->weight);
	}
	return NULL;
}

/* Keeps the bundles of at least that period, and moves their strands to the waiting ones. */
static struct sonde_error *keep_bundles(const struct grower *grower, uint64_t least)
{
	struct call_graph *graph = grower->graph;
	size_t kept = 0;

	TRY_ALLOC(vec_reserve(&graph->waiting, graph->ahead.count));
	vec_each(bundle, &graph->found) {
		bundle->is_kept = bundle->weight.samples && bundle->weight.period >= least;
		bundle->first = graph->waiting.count;
		graph->waiting.count += bundle->is_kept ? bundle->count : 0;
		bundle->count = 0;
	}
	vec_each(strand, &graph->ahead) {
		uint32_t index = graph->found_by_frame[grower->nodes[strand->node].frame];
		struct bundle *bundle = &graph->found.items[index];

		if (bundle->is_kept)
			graph->waiting.items[bundle->first + bundle->count++] = *strand;
	}
	vec_each(bundle, &graph->found)
		if (bundle->is_kept)
			graph->found.items[kept++] = *bundle;
	graph->found.count = kept;
	graph->ahead.count = 0;
	return NULL;
}

static int by_weight(const void *left, const void *right)
{
	const struct bundle *a = left, *b = right;

	return compare_u64(b->weight.period, a->weight.period) ?: compare_u64(a->frame, b->frame);
}

/* The order of frames need not be transitive, so it is not for qsort. */
static void sort_bundles(bundle_list *bundles, const struct graph_rules *rules)
{
	vec_sort(bundles, by_weight);
	for (size_t i = 1; i < bundles->count; i++) {
		struct bundle bundle = bundles->items[i];
		size_t at = i;

		for (; at && i - at < LONGEST_TIE; at--) {
			const struct bundle *before = &bundles->items[at - 1];

			if ((!rules->ignores_weight &&
			     before->weight.period != bundle.weight.period) ||
			    !rules->comes_before(rules->context, bundle.frame, before->frame))
				break;
			bundles->items[at] = *before;
		}
		bundles->items[at] = bundle;
	}
}

/* Ends the last branch. The bundles that were found become its children, the first on top. */
static struct sonde_error *fork_branch(const struct grower *grower, struct weight below)
{
	struct call_graph *graph = grower->graph;
	const struct graph_rules *rules = grower->rules;
	double least = ceil((double)below.period * rules->least_share);

	graph->branches.items[graph->branches.count - 1].below = below;
	TRY(keep_bundles(grower, MAX(rules->least_period, (uint64_t)MIN(least, 0x1p63))));
	sort_bundles(&graph->found, rules);
	for (size_t i = graph->found.count; i--;) {
		struct bundle bundle = graph->found.items[i];

		bundle.parent = (uint32_t)graph->branches.count - 1;
		bundle.rank = (uint32_t)i;
		bundle.is_last = i + 1 == graph->found.count;
		TRY_ALLOC(vec_push(&graph->pending, bundle));
	}
	return NULL;
}

static bool all_go_one_way(const struct call_graph *graph, struct weight total)
{
	vec_each(bundle, &graph->found)
		if (bundle->weight.samples)
			return bundle->weight.samples == total.samples;
	return false;
}

static struct sonde_error *advance_bundle(const struct grower *grower, const struct bundle *bundle)
{
	strand_list *waiting = &grower->graph->waiting;

	for (size_t i = bundle->first; i < bundle->first + bundle->count; i++)
		TRY(advance(grower, waiting->items[i]));
	if (bundle->first + bundle->count == waiting->count)
		waiting->count = bundle->first;
	return NULL;
}

static struct sonde_error *grow_branch(const struct grower *grower, struct bundle bundle)
{
	struct call_graph *graph = grower->graph;
	struct branch branch = {
		.parent = bundle.parent,
		.level = graph->branches.items[bundle.parent].level + 1,
		.rank = bundle.rank,
		.is_last = bundle.is_last,
		.first_frame = graph->frames.count,
		.total = bundle.weight,
	};
	struct weight below;

	for (;; bundle = graph->found.items[0]) {
		TRY_ALLOC(vec_push(&graph->frames, bundle.frame));
		TRY(advance_bundle(grower, &bundle));
		TRY(find_bundles(grower, &below));
		if (!all_go_one_way(graph, branch.total))
			break;
		TRY(keep_bundles(grower, 0));
	}
	branch.frame_count = graph->frames.count - branch.first_frame;
	TRY_ALLOC(vec_push(&graph->branches, branch));
	return fork_branch(grower, below);
}

static struct sonde_error *clear(struct call_graph *graph, const struct graph_rules *rules)
{
	graph->branches.count = graph->frames.count = graph->routes.count = 0;
	graph->waiting.count = graph->ahead.count = graph->pending.count = 0;
	if (!graph->found_by_frame)
		TRY_ALLOC(graph->found_by_frame = calloc(rules->frame_count + 1, sizeof(uint32_t)));
	return NULL;
}

struct sonde_error *call_graph_build(struct call_graph *graph, const struct rows *rows,
				     const struct row *row, const struct graph_rules *rules)
{
	struct grower grower = { graph, rules, rows->paths.trie.nodes.items, rows->paths.nodes };
	struct weight all;

	TRY(clear(graph, rules));
	for (uint32_t node = row->first_node; node; node = grower.nodes[node].next_of_row)
		TRY(rules->callers_first ? start_inwards(&grower, node)
					 : start_outwards(&grower, node));
	TRY(find_bundles(&grower, &all));
	TRY_ALLOC(vec_push(&graph->branches, (struct branch){ .total = all }));
	TRY(fork_branch(&grower, all));
	while (graph->pending.count)
		TRY(grow_branch(&grower, graph->pending.items[--graph->pending.count]));
	return NULL;
}
