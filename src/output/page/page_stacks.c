#include "output/page/page_stacks.h"

#include "analysis/waiters.h"
#include "base/sort.h"

struct sonde_error *page_stacks_init(struct page_stacks *stacks, bool keeps_mangled)
{
	*stacks = (struct page_stacks){ 0 };
	for (size_t side = 0; side < ARRAY_SIZE(stacks->sides); side++) {
		stacks->sides[side].full =
			(struct labels){ LABELS_FULL, .keeps_mangled = keeps_mangled,
					 .places_unknown = true };
		stacks->sides[side].brief =
			(struct labels){ LABELS_SHORT, .keeps_mangled = keeps_mangled,
					 .places_unknown = true };
	}
	TRY_ALLOC(vec_push(&stacks->functions,
			   (struct page_function){ .name = "all", .short_name = "" }));
	return trie_init(&stacks->tree);
}

void page_stacks_free(struct page_stacks *stacks)
{
	for (size_t side = 0; side < ARRAY_SIZE(stacks->sides); side++) {
		vec_free(&stacks->sides[side].numbers);
		labels_free(&stacks->sides[side].full);
		labels_free(&stacks->sides[side].brief);
	}
	trie_free(&stacks->tree);
	vec_free(&stacks->functions);
	table_free(&stacks->by_identity);
	vec_free(&stacks->node_places);
	vec_free(&stacks->function_places);
}

static struct sonde_error *number_function(struct page_stacks *stacks, size_t side,
					   const struct function *function, uint32_t *number)
{
	uint64_t identity = stacks->identify
				    ? stacks->identify(stacks->identify_context, side, function)
				    : function->index;
	struct table_slot *slot = table_insert(&stacks->by_identity, identity);

	TRY_ALLOC(slot);
	if (!slot->number) {
		struct page_function new = { function, (uint32_t)side,
					     (uint32_t)stacks->functions.count };

		TRY_ALLOC(vec_push(&stacks->functions, new));
		slot->number = new.number;
	}
	*number = (uint32_t)slot->number;
	return NULL;
}

struct sonde_error *page_stacks_descend(struct page_stacks *stacks, size_t side,
					const struct site *site, uint32_t *node)
{
	for (size_t i = site->scope_count; i--;) {
		const struct function *function = site->scopes[i].function;
		uint32_t *number = number_at(&stacks->sides[side].numbers, function->index);

		TRY_ALLOC(number);
		if (!*number)
			TRY(number_function(stacks, side, function, number));
		TRY(trie_descend(&stacks->tree, *number, node));
	}
	return NULL;
}

static int by_name(const void *left, const void *right)
{
	const struct page_function *a = left, *b = right;

	return strcmp(*a->short_name ? a->short_name : a->name,
		      *b->short_name ? b->short_name : b->name)
		       ?: strcmp(a->name, b->name)
		       ?: compare_u64(a->number, b->number);
}

static struct sonde_error *sort_functions(struct page_stacks *stacks)
{
	struct page_function *all = stacks->functions.items;
	size_t count = stacks->functions.count;

	for (struct page_function *each = all + 1; each < all + count; each++) {
		struct labels *full = &stacks->sides[each->side].full;
		struct labels *brief = &stacks->sides[each->side].brief;

		each->name = label_of_function(full, each->function).text;
		each->short_name = label_of_function(brief, each->function).text;
		if (equal(each->name, each->short_name))
			each->short_name = "";
		TRY(labels_check(full) ?: labels_check(brief));
	}
	qsort(all + 1, count - 1, sizeof *all, by_name);
	TRY_ALLOC(number_at(&stacks->function_places, count - 1));
	for (uint32_t i = 0; i < count; i++)
		stacks->function_places.items[all[i].number] = i;
	return NULL;
}

static const char *kind_name(const struct module *module)
{
	switch (module->kind) {
	case MODULE_FILE:
	case MODULE_VDSO:
		return "user";
	case MODULE_KERNEL:
		return "kernel";
	case MODULE_ANONYMOUS:
		return "jit";
	case MODULE_CUT:
		return is_waits_module(module) ? "wait" : "cut";
	default:
		return "unknown";
	}
}

static void pack_module(struct packer *packer, const char *name, const char *kind)
{
	json_open(&packer->json, NULL, '{');
	json_untrusted_text(&packer->json, "name", name);
	json_text(&packer->json, "kind", kind);
	json_close(&packer->json, '}');
}

/* Leaves the number of each function's module in packer->values. */
static struct sonde_error *pack_modules(struct packer *packer, const struct page_stacks *stacks)
{
	CLEANUP(table_free) struct table numbers = { 0 };

	json_open(&packer->json, "modules", '[');
	pack_module(packer, "", "unknown");
	put_u64(&packer->values, 0);
	for (size_t i = 1; i < stacks->functions.count; i++) {
		const struct module *module = stacks->functions.items[i].function->module;
		struct table_slot *slot = table_insert(&numbers, (uintptr_t)module);

		TRY_ALLOC(slot);
		if (!slot->number) {
			slot->number = numbers.count;
			pack_module(packer, module->name, kind_name(module));
		}
		put_u64(&packer->values, slot->number);
	}
	json_close(&packer->json, ']');
	return NULL;
}

static struct sonde_error *pack_functions(struct packer *packer, const struct page_stacks *stacks)
{
	struct json *json = &packer->json;

	TRY(pack_modules(packer, stacks));
	json_open(json, "functions", '{');
	pack_values(packer, "module");
	pack_column(packer, "inlined", each, &stacks->functions,
		    each->function && each->function->is_inlined);
	pack_column(packer, "state", each, &stacks->functions,
		    each->function ? state_at(each->function) - WALL_RUNNING : 0);
	pack_column(packer, "isMeansOfWaiting", each, &stacks->functions,
		    each->function && is_means_of_waiting(each->function));
	json_open(json, "name", '[');
	vec_each(each, &stacks->functions)
		json_text(json, NULL, each->name);
	json_close(json, ']');
	json_open(json, "shortName", '[');
	vec_each(each, &stacks->functions)
		json_text(json, NULL, each->short_name);
	json_close(json, ']');
	json_close(json, '}');
	return NULL;
}

/*
 * Preorder, without a walk: a node comes after its parent, and after the subtrees of the siblings
 * whose names come before its own.
 */
static struct sonde_error *place_nodes(struct page_stacks *stacks)
{
	const struct trie_node *nodes = stacks->tree.nodes.items;
	size_t count = stacks->tree.nodes.count;
	AUTO_FREE uint32_t *below = calloc(count, sizeof *below);
	AUTO_FREE uint32_t *taken = calloc(count, sizeof *taken);
	AUTO_FREE struct {
		uint64_t function;
		uint32_t node, parent;
	} *named = calloc(count, sizeof *named);

	TRY_ALLOC(below && taken && named && number_at(&stacks->node_places, count - 1));
	for (size_t i = count - 1; i; i--) {
		below[nodes[i].parent] += 1 + below[i];
		named[i].function = stacks->function_places.items[nodes[i].key];
		named[i].node = (uint32_t)i;
		named[i].parent = nodes[i].parent;
	}
	TRY_ALLOC(sort_by_key(named, count, sizeof *named));

	uint32_t *places = stacks->node_places.items;

	for (size_t i = 1; i < count; i++) {
		places[named[i].node] = 1 + taken[named[i].parent];
		taken[named[i].parent] += 1 + below[named[i].node];
	}
	for (size_t i = 1; i < count; i++)
		places[i] += places[nodes[i].parent];
	return NULL;
}

static struct sonde_error *pack_tree(struct packer *packer, const struct page_stacks *stacks)
{
	const struct trie_node *nodes = stacks->tree.nodes.items;
	const uint32_t *places = stacks->node_places.items;
	size_t count = stacks->tree.nodes.count;
	AUTO_VEC VEC(struct placed {
		uint32_t depth;
		uint32_t function;
	}) placed = { calloc(count, sizeof(struct placed)), count, count };

	TRY_ALLOC(placed.items);
	for (size_t i = 1; i < count; i++)
		placed.items[places[i]] =
			(struct placed){ placed.items[places[nodes[i].parent]].depth + 1,
					 stacks->function_places.items[nodes[i].key] };
	json_open(&packer->json, "stacks", '{');
	pack_column(packer, "depth", node, &placed, node->depth);
	pack_column(packer, "function", node, &placed, node->function);
	json_close(&packer->json, '}');
	return NULL;
}

struct sonde_error *pack_stacks(struct packer *packer, struct page_stacks *stacks)
{
	TRY(sort_functions(stacks));
	TRY(place_nodes(stacks));
	TRY(pack_functions(packer, stacks));
	return pack_tree(packer, stacks);
}
