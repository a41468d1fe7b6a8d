#include "analysis/rows.h"

struct known_step {
	struct step step;
	bool is_in_kernel;
};

/* Each site is classified once. Both are 0 until then. */
struct site_steps {
	uint32_t sampled; /* a step */
	uint32_t scopes;  /* where its steps start in scope_steps, outermost first */
};

struct builder {
	struct rows *rows;
	const struct profile *profile;
	struct classifier classifier;
	VEC(struct known_step) steps;
	VEC(uint32_t) scope_steps;
	struct site_steps *sites;
	struct table step_by_key, row_by_key;
	VEC(uint32_t) first_rows; /* by context, counting from 1; they are not in row_by_key */
	VEC(uint32_t) innermost;  /* by row: its last node on the way to the one being visited */
};

static void builder_free(struct builder *builder)
{
	vec_free(&builder->steps);
	vec_free(&builder->scope_steps);
	free(builder->sites);
	table_free(&builder->step_by_key);
	table_free(&builder->row_by_key);
	vec_free(&builder->first_rows);
	vec_free(&builder->innermost);
}

static void paths_free(struct paths *paths)
{
	trie_free(&paths->trie);
	free(TAKE(paths->nodes));
}

void rows_free(struct rows *rows)
{
	vec_free(&rows->all);
	vec_free(&rows->stems);
	vec_free(&rows->costs);
	paths_free(&rows->paths);
}

static struct sonde_error *find_step(struct builder *builder, const struct row_code *code,
				     uint32_t *number)
{
	struct known_step known = { 0 };

	TRY(builder->classifier.classify(builder->classifier.context, code, &known.step));
	if (code->is_sampled) {
		known.step.frame = NO_FRAME;
		known.is_in_kernel = code->site->module->kind == MODULE_KERNEL;
	}

	/* The kernel's samples take the number below NO_FRAME, which no frame has. */
	uint64_t key = (uint64_t)known.step.place << 32 | (known.step.frame - known.is_in_kernel);
	struct table_slot *slot = table_insert(&builder->step_by_key, key);

	TRY_ALLOC(slot);
	if (!slot->number) {
		slot->number = builder->steps.count;
		TRY_ALLOC(vec_push(&builder->steps, known));
	}
	*number = (uint32_t)slot->number;
	return NULL;
}

static struct site_steps *steps_of(const struct builder *builder, const struct seen_site *seen)
{
	return &builder->sites[seen - builder->profile->sites.items];
}

static struct sonde_error *descend_scopes(struct builder *builder, const struct seen_site *seen,
					  struct trie *trie, uint32_t *node)
{
	const struct site *site = seen->site;
	uint32_t *start = &steps_of(builder, seen)->scopes;

	if (!*start) {
		*start = (uint32_t)builder->scope_steps.count;
		for (size_t i = site->scope_count; i--;) {
			uint32_t step;

			TRY(find_step(builder,
				      &(struct row_code){ site, seen->address, site->scopes[i],
							  .pid = seen->pid },
				      &step));
			TRY_ALLOC(vec_push(&builder->scope_steps, step));
		}
	}
	for (size_t i = 0; i < site->scope_count; i++)
		TRY(trie_descend(trie, builder->scope_steps.items[*start + i], node));
	return NULL;
}

/* Samples belong to the real function, but to the line of the innermost one. */
static struct sonde_error *find_sampled_step(struct builder *builder, const struct seen_site *seen,
					     uint32_t *step)
{
	struct row_code code = { seen->site, seen->address, seen->site->scopes[0], true,
				 seen->pid };
	uint32_t *known = &steps_of(builder, seen)->sampled;

	code.scope.function = seen->site->function;
	if (!*known)
		TRY(find_step(builder, &code, known));
	*step = *known;
	return NULL;
}

static struct sonde_error *add_samples(struct builder *builder, const struct seen_site *seen,
				       struct weight weight, struct trie *trie, uint32_t node)
{
	uint32_t step;

	TRY(find_sampled_step(builder, seen, &step));
	TRY(trie_descend(trie, step, &node));
	weight_add(&trie->nodes.items[node].weight, weight);
	return NULL;
}

static struct sonde_error *spell_out(struct builder *builder, const struct trie *stacks,
				     struct trie *trie)
{
	AUTO_FREE uint32_t *spelled = calloc(stacks->nodes.count + 1, sizeof *spelled);

	TRY(trie_init(trie));
	TRY_ALLOC(spelled);
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		spelled[i] = spelled[node->parent];
		if (is_context(node)) {
			TRY(trie_add(trie, 0, node->key, &spelled[i]));
			continue;
		}

		const struct seen_site *seen = site_of(builder->profile, node);

		if (!is_bare_leaf(node))
			TRY(descend_scopes(builder, seen, trie, &spelled[i]));
		if (node->weight.samples)
			TRY(add_samples(builder, seen, node->weight, trie, spelled[i]));
	}
	table_free(&trie->children);
	return NULL;
}

/* Children come after their parents, so one pass backwards sees each subtree whole. */
static struct sonde_error *link_nodes(const struct builder *builder, struct paths *paths)
{
	TRY_ALLOC(paths->nodes = calloc(paths->trie.nodes.count, sizeof *paths->nodes));
	for (uint32_t i = (uint32_t)paths->trie.nodes.count; --i;) {
		const struct trie_node *step = &paths->trie.nodes.items[i];
		struct path_node *node = &paths->nodes[i], *parent = &paths->nodes[step->parent];

		node->frame =
			is_context(step) ? NO_FRAME : builder->steps.items[step->key].step.frame;
		node->row = NO_ROW;
		node->height += node->frame != NO_FRAME;
		node->next_sibling = parent->first_child;
		parent->first_child = i;
		parent->height = MAX(parent->height, node->height);
		weight_add(&paths->trie.nodes.items[step->parent].weight, step->weight);
	}
	return NULL;
}

static inline struct sonde_error *push_row(struct rows *rows, struct row row)
{
	TRY_ALLOC(rows->all.count < NO_ROW && vec_push(&rows->all, row));
	for (size_t i = 0; i < rows->event_count; i++)
		TRY_ALLOC(vec_push(&rows->costs, (struct row_cost){ 0 }));
	return NULL;
}

static struct sonde_error *add_row(struct builder *builder, uint32_t context, uint32_t place)
{
	TRY_ALLOC(vec_push(&builder->innermost, 0));
	return push_row(builder->rows, (struct row){ context, place });
}

/* Where there are many contexts, most have just one row. */
static struct sonde_error *find_row(struct builder *builder, uint32_t context, uint32_t place,
				    uint32_t *row)
{
	const struct rows *rows = builder->rows;

	while (builder->first_rows.count <= context)
		TRY_ALLOC(vec_push(&builder->first_rows, 0));

	uint32_t *first = &builder->first_rows.items[context];

	if (!*first) {
		TRY(add_row(builder, context, place));
		*first = (uint32_t)rows->all.count;
	}
	*row = *first - 1;
	if (rows->all.items[*row].place == place)
		return NULL;

	struct table_slot *slot =
		table_insert(&builder->row_by_key, (uint64_t)context << 32 | place);

	TRY_ALLOC(slot);
	if (!slot->number) {
		TRY(add_row(builder, context, place));
		slot->number = rows->all.count;
	}
	*row = (uint32_t)(slot->number - 1);
	return NULL;
}

static void add_to_graphs(struct row *row, struct path_node *node, uint32_t index)
{
	node->next_of_row = row->first_node;
	row->first_node = index;
	row->most_callers = MAX(row->most_callers, node->depth);
	row->most_callees =
		MAX(row->most_callees, node->frame == NO_FRAME ? node->depth : node->height);
}

/* A walk of the paths of one event and context. */
struct visit {
	struct paths *paths;
	size_t event;
	uint32_t context;
};

static struct sonde_error *enter(struct builder *builder, const struct visit *visit, uint32_t index)
{
	const struct trie_node *step = &visit->paths->trie.nodes.items[index];
	const struct known_step *known = &builder->steps.items[step->key];
	struct path_node *node = &visit->paths->nodes[index];

	node->depth = visit->paths->nodes[step->parent].depth + (node->frame != NO_FRAME);
	if (known->step.place == NO_PLACE)
		return NULL;
	TRY(find_row(builder, visit->context, known->step.place, &node->row));

	struct row *row = &builder->rows->all.items[node->row];
	struct row_cost *cost = &costs_of(builder->rows, row)[visit->event];

	node->outer = builder->innermost.items[node->row];
	builder->innermost.items[node->row] = index;
	if (!node->outer)
		cost->children += step->weight.period;
	if (node->frame == NO_FRAME)
		weight_add(&cost->self, step->weight);
	if (known->is_in_kernel)
		cost->in_kernel += step->weight.period;
	if (!visit->event)
		add_to_graphs(row, node, index);
	return NULL;
}

/* Leaves a node, and each above it that is then done. Gives the next to enter, or 0. */
static uint32_t leave(struct builder *builder, const struct paths *paths, uint32_t index)
{
	const struct trie_node *steps = paths->trie.nodes.items;

	for (; !is_context(&steps[index]); index = steps[index].parent) {
		const struct path_node *node = &paths->nodes[index];

		if (node->row != NO_ROW)
			builder->innermost.items[node->row] = node->outer;
		if (node->next_sibling)
			return node->next_sibling;
	}
	return 0;
}

static struct sonde_error *add_event(struct builder *builder, const struct trie *stacks,
				     size_t event, struct paths *paths)
{
	TRY(spell_out(builder, stacks, &paths->trie));
	TRY(link_nodes(builder, paths));

	const struct path_node *nodes = paths->nodes;

	for (uint32_t top = nodes[0].first_child; top; top = nodes[top].next_sibling) {
		struct visit visit = { paths, event, paths->trie.nodes.items[top].key };

		for (uint32_t at = nodes[top].first_child; at;
		     at = nodes[at].first_child ?: leave(builder, paths, at))
			TRY(enter(builder, &visit, at));
	}
	return NULL;
}

/* The sums of one event that have no rows yet. */
struct sum_queue {
	const struct address_sum *next;
	size_t left;
	struct node_stem {
		uint32_t row;
		bool is_in_kernel;
	} * stems; /* by node */
};

typedef VEC(struct sum_queue) queue_list;

static void queues_free(queue_list *queues)
{
	vec_each(queue, queues)
		free(queue->stems);
	vec_free(queues);
}

static struct sonde_error *add_stems(struct builder *builder, const struct event_profile *event,
				     queue_list *queues)
{
	const struct trie_node *nodes = event->stacks.nodes.items;
	struct sum_queue queue = { event->by_address.all.items, event->by_address.all.count };

	TRY_ALLOC(vec_reserve(queues, 1) &&
		  (queue.stems = calloc(event->stacks.nodes.count + 1, sizeof *queue.stems)));
	queues->items[queues->count++] = queue;
	for (size_t i = 1; i < event->stacks.nodes.count; i++) {
		uint32_t step;

		if (is_context(&nodes[i]))
			continue;
		TRY(find_sampled_step(builder, site_of(builder->profile, &nodes[i]), &step));
		TRY(find_row(builder, nodes[nodes[i].parent].key,
			     builder->steps.items[step].step.place, &queue.stems[i].row));
		queue.stems[i].is_in_kernel = builder->steps.items[step].is_in_kernel;
	}
	return NULL;
}

static struct sum_queue *lowest_of(const queue_list *queues)
{
	struct sum_queue *lowest = NULL;

	vec_each(queue, queues)
		if (queue->left && (!lowest || queue->next->address < lowest->next->address))
			lowest = queue;
	return lowest;
}

/* Rows come by address, so only a stem's `latest`, which counts from 1, can have the sum's. */
static struct sonde_error *split_stems(struct rows *rows, const queue_list *queues)
{
	AUTO_FREE uint32_t *latest = calloc(rows->stems.count + 1, sizeof *latest);
	size_t first_at_address = 0;

	TRY_ALLOC(latest);
	for (struct sum_queue *queue; (queue = lowest_of(queues)); queue->next++, queue->left--) {
		const struct address_sum *sum = queue->next;
		struct node_stem stem = queue->stems[sum->node];

		if (rows->all.count && rows->all.items[rows->all.count - 1].address != sum->address)
			first_at_address = rows->all.count;
		if (latest[stem.row] <= first_at_address) {
			struct row row = rows->stems.items[stem.row];

			row.address = sum->address;
			row.stem = stem.row;
			TRY(push_row(rows, row));
			latest[stem.row] = (uint32_t)rows->all.count;
		}

		struct row_cost *cost = costs_of(rows, &rows->all.items[latest[stem.row] - 1]) +
					(queue - queues->items);

		weight_add(&cost->self, (struct weight){ sum->period, sum->samples });
		cost->children += sum->period;
		cost->in_kernel += stem.is_in_kernel ? sum->period : 0;
	}
	return NULL;
}

static struct sonde_error *add_addresses(struct builder *builder, const size_t *events)
{
	CLEANUP(queues_free) queue_list queues = { 0 };
	struct rows *rows = builder->rows;

	for (size_t i = 0; i < rows->event_count; i++)
		TRY(add_stems(builder, profile_of(builder->profile, events[i]), &queues));
	rows->stems = rows->all;
	rows->all = (row_list){ 0 };
	rows->costs.count = 0;
	return split_stems(rows, &queues);
}

struct sonde_error *rows_build(struct rows *rows, const struct profile *profile,
			       const size_t *events, size_t event_count,
			       struct classifier classifier)
{
	CLEANUP(builder_free) struct builder builder = { rows, profile, classifier };

	*rows = (struct rows){ event_count };
	TRY_ALLOC(builder.sites = calloc(profile->sites.count + 1, sizeof *builder.sites));
	TRY_ALLOC(vec_push(&builder.steps, (struct known_step){ 0 }));
	TRY_ALLOC(vec_push(&builder.scope_steps, 0));
	if (profile->keeps_addresses)
		return add_addresses(&builder, events);
	for (size_t i = 0; i < event_count; i++) {
		CLEANUP(paths_free) struct paths unkept = { 0 };

		TRY(add_event(&builder, &profile_of(profile, events[i])->stacks, i,
			      i ? &unkept : &rows->paths));
	}
	return NULL;
}
