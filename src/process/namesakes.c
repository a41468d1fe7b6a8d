#include "process/namesakes.h"

#include "base/hash.h"

static uint64_t hash_of(const struct function *function)
{
	const char *module = function->module->name, *symbol = function->symbol ?: "";
	uint64_t seed = hash_bytes(function->symbol ? 0 : function->start, module, strlen(module));

	return hash_bytes(seed, symbol, strlen(symbol));
}

/* An offset means the same only in the same build. */
static bool is_same_nameless(const struct function *a, const struct function *b)
{
	const struct build_id *build = module_build_id(a->module);

	return a->start == b->start && a->end == b->end &&
	       (!has_bounds(a) ||
		(build->size && build_id_equal(build, module_build_id(b->module))));
}

static bool are_namesakes(const struct function *a, const struct function *b)
{
	if (a->is_inlined != b->is_inlined || a->module->kind != b->module->kind ||
	    !equal(a->module->name, b->module->name))
		return false;
	if (a->symbol && b->symbol)
		return equal(a->symbol, b->symbol);
	return !a->symbol && !b->symbol && is_same_nameless(a, b);
}

static struct sonde_error *find_first(struct table *by_name, const struct function *function,
				      const struct function **first)
{
	uint64_t key = hash_of(function);

	for (; (*first = table_pointer(by_name, key)); key++)
		if (are_namesakes(*first, function))
			return NULL;

	struct table_slot *slot = table_insert(by_name, key);

	TRY_ALLOC(slot);
	*first = slot->pointer = (struct function *)function;
	return NULL;
}

struct sonde_error *namesakes_merge(struct namesakes *namesakes, const struct function **function)
{
	struct table_slot *known = table_insert(&namesakes->by_index, (*function)->index);
	const struct module *module = (*function)->module;
	const struct function *first;

	TRY_ALLOC(known);
	if (!known->pointer) {
		TRY(find_first(&namesakes->by_name, *function, &first));

		/* Within one file, they are static functions of different units. */
		bool is_other = first->module == module && module->kind != MODULE_ANONYMOUS;

		known->pointer = (struct function *)(is_other ? *function : first);
	}
	*function = known->pointer;
	return NULL;
}

void namesakes_free(struct namesakes *namesakes)
{
	table_free(&namesakes->by_name);
	table_free(&namesakes->by_index);
}
