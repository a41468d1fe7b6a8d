#include "analysis/diff/diff.h"

#include "analysis/diff/diff_names.h"
#include "analysis/wall_clock.h"

struct joiner {
	struct diff *diff;
	enum side side;
	const struct diff_source *source;
	const struct module *program, *renamed_to;
	struct buffer name;
};

static void joiner_free(struct joiner *joiner)
{
	buffer_free(&joiner->name);
}

static void cost_add(struct diff_cost *sum, struct diff_cost cost)
{
	sum->period += cost.period;
	sum->samples += cost.samples;
	sum->squares += cost.squares;
	sum->blocked += cost.blocked;
}

static struct sonde_error *note_inlined(struct diff *diff, const struct profile *profile)
{
	uint32_t number;

	vec_each(seen, &profile->sites) {
		for (size_t i = 0; seen->site && i + 1 < seen->site->scope_count; i++) {
			const char *symbol = seen->site->scopes[i].function->symbol;

			if (symbol && !starts_with(symbol, "_Z") && !starts_with(symbol, "_R"))
				TRY(intern(&diff->plain_names, symbol, strlen(symbol), &number));
		}
	}
	diff->inlined_names = diff->plain_names.all.count;
	return NULL;
}

/* Drops the scope from the name if the function's inlined copies lack it. */
static struct sonde_error *match_inlined(struct diff *diff, const struct function *function,
					 struct buffer *name)
{
	const char *plain = unscoped_name(function, buffer_text(name));
	uint32_t number;

	if (!plain)
		return NULL;
	TRY(intern(&diff->plain_names, plain, strlen(plain), &number));
	if (number < diff->inlined_names) {
		name->size = 0;
		put_text(name, interned_at(&diff->plain_names, number));
	}
	return NULL;
}

static struct sonde_error *find_by_name(struct joiner *joiner, const struct function *function,
					uint32_t *number)
{
	struct diff *diff = joiner->diff;
	struct buffer *name = &joiner->name;
	bool is_renamed = joiner->program && equal(function->module->name, joiner->program->name);

	name->size = 0;
	put_lasting_name(name, function, is_renamed ? joiner->renamed_to : NULL);
	TRY(match_inlined(diff, function, name));
	put_char(name, '\0');
	put_u8(name, function->module->kind == MODULE_KERNEL); /* it has its own memcpy */
	TRY(buffer_check(name));
	TRY(intern(&diff->names, name->data, name->size, number));
	if (*number == diff->functions.count)
		TRY_ALLOC(vec_push(&diff->functions,
				   (struct diff_function){ interned_at(&diff->names, *number) }));
	diff->functions.items[*number].function = function;
	return NULL;
}

static void add_stretches(const struct diff_source *source, const struct function *function,
			  struct diff_function *joined)
{
	struct stretch_count count =
		stretches_of(source->stretches, source->event->index, function);

	joined->self.stretches += count.self;
	joined->total.stretches += count.total;
}

static struct sonde_error *descend(struct joiner *joiner, const struct function *function,
				   uint32_t *node)
{
	struct diff *diff = joiner->diff;
	struct table_slot *known = table_insert(&diff->numbers[joiner->side], function->index);
	uint32_t number;

	TRY_ALLOC(known);
	if (!known->number) {
		TRY(find_by_name(joiner, function, &number));
		known->number = number + 1;
		add_stretches(joiner->source, function, &diff->functions.items[number]);
	}
	TRY(trie_descend(&diff->stacks, (uint32_t)known->number - 1, node));
	while (diff->ends.count <= *node)
		TRY_ALLOC(vec_push(&diff->ends, (struct diff_stack){ 0 }));
	return NULL;
}

static struct diff_cost cost_of(const struct joiner *joiner, const struct site *site,
				struct weight weight)
{
	double period = (double)weight.period, each = period / (double)MAX(weight.samples, 1);

	if (wall_state_of(joiner->source->event) == WALL_BLOCKED ||
	    state_at(site->function) == WALL_BLOCKED)
		return (struct diff_cost){ weight.period, weight.samples, period * BLOCKED_PERIOD,
					   weight.period };
	return (struct diff_cost){ weight.period, weight.samples, period * each };
}

static struct sonde_error *add_stacks(struct joiner *joiner, const struct trie *stacks)
{
	AUTO_FREE uint32_t *joined = calloc(stacks->nodes.count + 1, sizeof *joined);

	TRY_ALLOC(joined);
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		if (is_context(node))
			continue;

		const struct site *site = site_of(joiner->source->profile, node)->site;

		joined[i] = joined[caller_node(stacks, node)];
		for (size_t scope = site->scope_count; scope--;)
			TRY(descend(joiner, site->scopes[scope].function, &joined[i]));
		cost_add(&joiner->diff->ends.items[joined[i]].costs[joiner->side],
			 cost_of(joiner, site, node->weight));
	}
	return NULL;
}

static struct sonde_error *add_side(struct diff *diff, const struct diff_source sources[SIDES],
				    enum side side)
{
	const struct diff_source *source = &sources[side];
	const struct event_profile *event = profile_of(source->profile, source->event->index);
	CLEANUP(joiner_free) struct joiner joiner = { diff, side, source };

	if (side == BEFORE) {
		joiner.program = only_own_program(sources[BEFORE].profile, sources[AFTER].profile);
		joiner.renamed_to =
			only_own_program(sources[AFTER].profile, sources[BEFORE].profile);
	}
	/* All samples together miss only each thread's last period. A filtered part is random. */
	diff->uncertain_samples[side] =
		(double)(event->taken.samples < event->recorded.samples
				 ? event->taken.samples
				 : MIN(event->taken.samples, source->threads));
	return add_stacks(&joiner, &event->stacks);
}

static void add_costs(struct change *change, const struct diff_stack *stack)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		cost_add(&change->costs[side], stack->costs[side]);
}

/* As call_tree_owner, but here an inlined function has a cost of its own. */
static uint32_t owner_of(const struct diff *diff, uint32_t leaf)
{
	const struct trie_node *nodes = diff->stacks.nodes.items;

	if (is_wait(diff->functions.items[nodes[leaf].key].function))
		for (uint32_t at = leaf; at; at = nodes[at].parent)
			if (!is_means_of_waiting(diff->functions.items[nodes[at].key].function))
				return at;
	return leaf;
}

static void add_own_costs(struct diff *diff, uint32_t leaf)
{
	const struct diff_stack *stack = &diff->ends.items[leaf];
	uint32_t owner = owner_of(diff, leaf);
	struct change *self = &diff->functions.items[diff->stacks.nodes.items[owner].key].self;

	add_costs(self, stack);
	/* Waits do not come at even steps, so each is a stretch of its waiter. */
	if (owner != leaf)
		self->stretches += stack->costs[BEFORE].samples + stack->costs[AFTER].samples;
}

static struct sonde_error *sum_functions(struct diff *diff)
{
	const struct trie_node *nodes = diff->stacks.nodes.items;
	struct diff_function *functions = diff->functions.items;
	AUTO_FREE uint32_t *counted_for = calloc(diff->functions.count + 1, sizeof *counted_for);

	TRY_ALLOC(counted_for);
	for (uint32_t leaf = 1; leaf < diff->ends.count; leaf++) {
		const struct diff_stack *stack = &diff->ends.items[leaf];

		if (!stack->costs[BEFORE].samples && !stack->costs[AFTER].samples)
			continue;
		add_costs(&diff->whole, stack);
		add_own_costs(diff, leaf);
		for (uint32_t at = leaf; at; at = nodes[at].parent) {
			if (counted_for[nodes[at].key] != leaf)
				add_costs(&functions[nodes[at].key].total, stack);
			counted_for[nodes[at].key] = leaf;
		}
	}
	vec_each(function, &diff->functions)
		if (is_cut(function))
			diff->cut = function->total;
	return NULL;
}

struct sonde_error *diff_join(struct diff *diff, const struct diff_source sources[SIDES])
{
	diff->has_totals =
		has_stacks(&sources[BEFORE].event->attr) && has_stacks(&sources[AFTER].event->attr);
	diff->is_time = counts_time(sources[BEFORE].event);
	diff->is_wall_clock = is_wall_clock(sources[BEFORE].event);
	TRY(trie_init(&diff->stacks));
	TRY(note_inlined(diff, sources[BEFORE].profile));
	TRY(note_inlined(diff, sources[AFTER].profile));
	TRY(add_side(diff, sources, BEFORE));
	TRY(add_side(diff, sources, AFTER));
	return sum_functions(diff);
}

void diff_free(struct diff *diff)
{
	vec_free(&diff->functions);
	trie_free(&diff->stacks);
	vec_free(&diff->ends);
	interner_free(&diff->names);
	interner_free(&diff->plain_names);
	table_free(&diff->numbers[BEFORE]);
	table_free(&diff->numbers[AFTER]);
}
