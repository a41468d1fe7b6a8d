#include "process/namer.h"

#include <stdio.h>

#include "base/huge.h"
#include "binary/functions.h"
#include "process/variables.h"

enum {
	PAGE = KiB(2),
	MAX_FUNCTION_SIZE = MiB(16), /* bounds the pages that one claim in a file can cost */
};

/* One function in the list of a page that it touches. */
struct page_link {
	uint64_t start;
	uint32_t size;
	uint32_t next; /* an index plus 1, or 0 at the end */
	struct function *function;
};

struct sonde_error *namer_init(struct namer *namer, struct machine *machine)
{
	*namer = (struct namer){
		.machine = machine,
		.kernel = { machine, &namer->kallsyms, PTHREAD_MUTEX_INITIALIZER },
	};
	TRY_ALLOC(namer->cache = huge_calloc(BIT(NAME_CACHE_BITS) * sizeof *namer->cache));
	return NULL;
}

static void free_functions(struct namer *namer)
{
	vec_each(function, &namer->functions) {
		if ((*function)->is_variable)
			continue;
		free((*function)->symbol);
		free(*function);
	}
	vec_free(&namer->functions);
	vec_free(&namer->links);
	table_free(&namer->pages);
}

void namer_forget(struct namer *namer)
{
	free_functions(namer);
	vec_each(module, &namer->machine->modules.all)
		(*module)->unknown = NULL;
	memset(namer->cache, 0, BIT(NAME_CACHE_BITS) * sizeof *namer->cache);
}

void namer_free(struct namer *namer)
{
	free_functions(namer);
	vec_each(variables, &namer->variables)
		variables_free(*variables);
	vec_free(&namer->variables);
	free(namer->cache);
	kernel_names_free(&namer->kernel);
	kallsyms_free(&namer->kallsyms);
}

static uint64_t page_key(const struct module *module, uint64_t page)
{
	return (page ^ (uint64_t)module->number << 32) & INT64_MAX;
}

static struct function *known_function(const struct namer *namer, const struct module *module,
				       uint64_t offset)
{
	const struct table_slot *page = table_find(&namer->pages, page_key(module, offset / PAGE));

	for (size_t next = page ? page->number : 0; next;
	     next = namer->links.items[next - 1].next) {
		const struct page_link *link = &namer->links.items[next - 1];

		if (offset - link->start < link->size && link->function->module == module)
			return link->function;
	}
	return NULL;
}

static struct sonde_error *link_to_pages(struct namer *namer, struct function *function)
{
	uint32_t size = (uint32_t)MIN(function->end - function->start, MAX_FUNCTION_SIZE);

	for (uint64_t page = function->start / PAGE;
	     size && page <= (function->start + size - 1) / PAGE; page++) {
		struct table_slot *slot =
			table_insert(&namer->pages, page_key(function->module, page));

		TRY_ALLOC(slot && vec_push(&namer->links,
					   (struct page_link){ function->start, size,
							       (uint32_t)slot->number, function }));
		slot->number = namer->links.count;
	}
	return NULL;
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
	TRY(link_to_pages(namer, *function));
	return set_symbol(*function, range);
}

struct sonde_error *namer_add(struct namer *namer, struct module *module, struct code_range range)
{
	struct function *function;

	if (range.start >= range.end || known_function(namer, module, range.start))
		return NULL;
	return add_function(namer, module, &range, &function);
}

struct sonde_error *namer_add_inlined(struct namer *namer, struct module *module, const char *name,
				      struct function **function)
{
	TRY(add_function(namer, module, &(struct code_range){ .name = name }, function));
	(*function)->is_inlined = true;
	return NULL;
}

struct sonde_error *namer_unknown(struct namer *namer, struct module *module,
				  struct function **function)
{
	struct code_range range = { .name = module->kind == MODULE_CUT ? CUT_PATH : NULL };

	if (!module->unknown)
		TRY(add_function(namer, module, &range, &module->unknown));
	*function = module->unknown;
	return NULL;
}

static void shift_range(struct code_range *range, uint64_t by)
{
	range->start += by;
	range->end += by;
}

static struct sonde_error *range_in_binary(struct module *module, uint64_t offset,
					   struct code_range *range)
{
	const struct segment *segment =
		module->binary ? binary_segment_at_offset(module->binary, offset) : NULL;

	if (!segment)
		return NULL;
	TRY(binary_function_at(module->binary, offset - segment->offset + segment->address, range));
	shift_range(range, segment->offset - segment->address);
	return NULL;
}

static struct sonde_error *find_range(struct namer *namer, struct module *module, uint64_t offset,
				      struct code_range *range)
{
	if (module->kind == MODULE_KERNEL)
		TRY(kernel_names_find(&namer->kernel, module, offset, range));
	else
		TRY(module_open(module));
	return range->name ? NULL : range_in_binary(module, offset, range);
}

struct sonde_error *namer_load(struct namer *namer, struct module *module)
{
	struct code_range range;

	if (module->kind == MODULE_KERNEL)
		return kernel_names_load(&namer->kernel, module);
	TRY(module_open(module));
	return module->binary ? binary_function_at(module->binary, module->binary->entry, &range)
			      : NULL;
}

/* The recorder notes the functions of the kernel's modules as the kernel's own. */
static struct function *noted_in_kernel(const struct namer *namer, const struct module *module,
					uint64_t address)
{
	const struct machine *machine = namer->machine;
	const struct kernel_part *part = kernel_part_of(&machine->kernel, module);

	if (!part || part->is_function || !machine->modules.kernel->named_by_recorder)
		return NULL;
	return known_function(namer, machine->modules.kernel, address);
}

struct sonde_error *namer_look_up(struct namer *namer, struct module *module, uint64_t offset,
				  struct function **function)
{
	struct code_range range = { 0 };

	*function = known_function(namer, module, offset) ?: noted_in_kernel(namer, module, offset);
	if (*function && (*function)->is_settled)
		return NULL;
	TRY(find_range(namer, module, offset, &range));

	/* The recorder found no name, but debug symbols may have been installed since. */
	if (*function) {
		(*function)->is_settled = true;
		return range.start == (*function)->start ? set_symbol(*function, &range) : NULL;
	}
	if (range.start < range.end && offset - range.start < MAX_FUNCTION_SIZE) {
		TRY(add_function(namer, module, &range, function));
		(*function)->is_settled = true;
		return NULL;
	}
	return namer_unknown(namer, module, function);
}

/*
 * The kernel's chains do not tell return addresses from instructions that were interrupted. One at
 * the very start of a function is nearly always the latter, unless that is only another's padding.
 */
struct sonde_error *namer_find_interrupted(struct namer *namer, struct module *module,
					   uint64_t offset, struct function **function)
{
	struct function *next;

	TRY(namer_find(namer, module, offset, &next));
	if (next->symbol && !starts_with(next->symbol, "__pfx_") &&
	    !starts_with(next->symbol, "__cfi_"))
		*function = next;
	return NULL;
}
