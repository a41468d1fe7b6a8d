#include "process/namer.h"

#include <search.h>
#include <stdio.h>

#include "binary/functions.h"

struct sonde_error *namer_init(struct namer *namer, struct machine *machine)
{
	*namer = (struct namer){ .machine = machine };
	TRY_ALLOC(namer->cache = calloc(BIT(NAME_CACHE_BITS), sizeof *namer->cache));
	return NULL;
}

void namer_free(struct namer *namer)
{
	vec_each(function, &namer->functions) {
		free((*function)->symbol);
		free(*function);
	}
	vec_free(&namer->functions);
	free(namer->cache);
	kallsyms_free(&namer->kallsyms);
}

/* Ranges that overlap compare equal, so the tree finds a function by any place in it. */
static int by_place(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->start >= b->end) - (b->start >= a->end);
}

static struct function *known_function(struct module *module, uint64_t start, uint64_t end)
{
	struct function **node = tfind(&(struct function){ .start = start, .end = end },
				       &module->functions, by_place);

	return node ? *node : NULL;
}

static struct sonde_error *set_symbol(struct function *function, const struct code_range *range)
{
	if (!range->name || !*range->name)
		return NULL;

	int length = (int)strnlen(range->name, MAX_SYMBOL_LENGTH);
	char *symbol;

	TRY_ALLOC(asprintf(&symbol, "%.*s%s", length, range->name,
			   range->is_plt_stub ? "@plt" : "") >= 0);
	function->symbol = symbol;
	function->is_settled = true;
	return NULL;
}

static struct sonde_error *add_function(struct namer *namer, struct module *module,
					const struct code_range *range, struct function **function)
{
	TRY_ALLOC(vec_reserve(&namer->functions, 1) && (*function = malloc(sizeof **function)));
	**function = (struct function){ module, range->start, range->end,
					.index = (uint32_t)namer->functions.count };
	namer->functions.items[namer->functions.count++] = *function;
	TRY_ALLOC(range->start == range->end || tsearch(*function, &module->functions, by_place));
	return set_symbol(*function, range);
}

struct sonde_error *namer_add(struct namer *namer, struct module *module, struct code_range range)
{
	struct function *function;

	if (range.start >= range.end || known_function(module, range.start, range.end))
		return NULL;
	return add_function(namer, module, &range, &function);
}

static void shift_range(struct code_range *range, uint64_t by)
{
	range->start += by;
	range->end += by;
}

static struct sonde_error *range_in_binary(struct module *module, uint64_t offset,
					   struct code_range *range)
{
	TRY(module_open(module));

	const struct segment *segment =
		module->binary ? binary_segment_at_offset(module->binary, offset) : NULL;

	if (!segment)
		return NULL;
	TRY(binary_function_at(module->binary, offset - segment->offset + segment->address, range));
	shift_range(range, segment->offset - segment->address);
	return NULL;
}

/* The running kernel names a recording's only if it is the same build, or even the same boot. */
static struct sonde_error *range_in_kernel(struct namer *namer, uint64_t address,
					   struct code_range *range)
{
	const struct machine *machine = namer->machine;
	const struct build_id *recorded = module_build_id(machine->modules.kernel);
	struct kallsyms *kallsyms = &namer->kallsyms;

	if (machine->modules.kernel->named_by_recorder)
		return NULL;
	if (!kallsyms->tried && recorded->size) {
		struct build_id running = running_kernel_build_id();

		kallsyms->tried = !build_id_equal(recorded, &running);
	}
	TRY(kallsyms_load(kallsyms));

	uint64_t moved = machine->is_live ? 0 : kallsyms->text_start - machine->kernel_text;
	bool in_image =
		address + moved - kallsyms->text_start < kallsyms->text_end - kallsyms->text_start;

	if ((!moved || (recorded->size && in_image)) &&
	    symbols_find(&kallsyms->symbols, address + moved, range))
		shift_range(range, -moved);
	return NULL;
}

struct sonde_error *namer_look_up(struct namer *namer, struct module *module, uint64_t offset,
				  struct function **function)
{
	struct code_range range = { 0 };

	*function = known_function(module, offset, offset + 1);
	if (*function && (*function)->is_settled)
		return NULL;
	if (module->kind == MODULE_KERNEL)
		TRY(range_in_kernel(namer, offset, &range));
	else
		TRY(range_in_binary(module, offset, &range));

	/* The recorder found no name, but debug symbols may have been installed since. */
	if (*function) {
		(*function)->is_settled = true;
		return range.start == (*function)->start ? set_symbol(*function, &range) : NULL;
	}
	if (range.start < range.end && !known_function(module, range.start, range.end)) {
		TRY(add_function(namer, module, &range, function));
		(*function)->is_settled = true;
		return NULL;
	}
	range = (struct code_range){ .name = module->kind == MODULE_CUT ? CUT_PATH : NULL };
	if (!module->unknown)
		TRY(add_function(namer, module, &range, &module->unknown));
	*function = module->unknown;
	return NULL;
}
