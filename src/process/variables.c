#include "process/variables.h"

#include "binary/functions.h"

/* These mark the ends of sections. Without CONFIG_KALLSYMS_ALL, they are all the data listed. */
static bool is_marker(const char *name)
{
	static const char *const prefixes[] = { "__start", "__stop", "__end",  "__init_",
						"__bss_",  "_etext", "_sdata", "_einittext",
						"_edata",  "_end" };

	for (size_t i = 0; *name == '_' && i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* The recorder notes only functions, so its recordings need the running kernel for the rest. */
static struct sonde_error *find_kallsyms(struct namer *namer, struct moved_symbols *found)
{
	const struct machine *machine = namer->machine;
	struct landmark landmark = machine->kernel.landmark;
	struct kallsyms *running = &namer->kallsyms;

	*found = namer->kernel.image;
	if (found->table)
		return found->table == &running->image ? kallsyms_load(running) : NULL;
	if (!landmark.address || !is_running_kernel(module_build_id(machine->modules.kernel)))
		return NULL;
	TRY(kallsyms_load(running));
	*found = (struct moved_symbols){ &running->image,
					 landmark_in(running, landmark) - landmark.address };
	return NULL;
}

/* kallsyms has no sizes: a variable reaches to the next symbol. */
static struct sonde_error *add_from_kallsyms(struct namer *namer, symbol_table *variables)
{
	struct moved_symbols all;

	TRY(find_kallsyms(namer, &all));
	for (size_t i = 0; all.table && i + 1 < all.table->count; i++) {
		struct symbol symbol = all.table->items[i];
		uint64_t size = all.table->items[i + 1].start - symbol.start;

		/* The low ones are offsets in each CPU's own area. */
		if (symbol.size || symbol.start < BIT(63) || size > INT32_MAX ||
		    is_marker(symbol.name))
			continue;
		symbol.start -= all.moved;
		symbol.size = (uint32_t)size;
		TRY_ALLOC(vec_push(variables, symbol));
	}
	return NULL;
}

static struct sonde_error *add_functions(struct namer *namer, struct module *module,
					 struct variables *variables)
{
	size_t count = variables->symbols.count;

	TRY_ALLOC(vec_reserve(&namer->functions, count) &&
		  (variables->functions = calloc(count + 1, sizeof *variables->functions)));
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &variables->symbols.items[i];
		uint64_t start = module->binary ? binary_data_offset(module->binary, symbol->start)
						: symbol->start;

		variables->functions[i] = (struct function){
			module,
			start,
			start + symbol->size,
			(char *)symbol->name,
			(uint32_t)namer->functions.count,
			.is_settled = true,
			.is_variable = true,
		};
		namer->functions.items[namer->functions.count++] = &variables->functions[i];
	}
	return NULL;
}

static struct sonde_error *load_kernel(struct namer *namer, struct module *kernel,
				       struct variables *variables)
{
	const struct kernel_layout *layout = &namer->machine->kernel;
	struct function *unknown;

	TRY(namer_unknown(namer, kernel->owner->unmapped, &unknown));
	TRY(kernel_names_load(&namer->kernel, kernel));
	TRY(kernel->binary ? binary_variables(kernel->binary, &variables->symbols)
			   : add_from_kallsyms(namer, &variables->symbols));
	TRY(add_functions(namer, kernel, variables));
	if (!layout->landmark.address)
		return NULL;
	variables->start = layout->landmark.address;
	variables->end = layout->image_end;
	if (variables->symbols.count)
		variables->end =
			MAX(variables->end, variables->functions[variables->symbols.count - 1].end);
	return NULL;
}

/* Without a build ID, it takes a mapping of its code to check that a file is the right one. */
static bool is_known_file(const struct module *module)
{
	return module->kind == MODULE_FILE &&
	       (module->extent.size || module_build_id(module)->size);
}

struct sonde_error *variables_load(struct namer *namer, struct module *module)
{
	bool is_kernel = module == module->owner->kernel;

	if (module->variables || !(is_kernel || is_known_file(module)))
		return NULL;
	TRY_ALLOC(vec_reserve(&namer->variables, 1) &&
		  (module->variables = calloc(1, sizeof *module->variables)));
	namer->variables.items[namer->variables.count++] = module->variables;
	if (is_kernel)
		return load_kernel(namer, module, module->variables);
	TRY(module_open(module));
	if (module->binary)
		TRY(binary_variables(module->binary, &module->variables->symbols));
	return add_functions(namer, module, module->variables);
}

void variables_free(struct variables *variables)
{
	vec_free(&variables->symbols);
	free(variables->functions);
	free(variables);
}

struct function *variable_at(const struct module *module, uint64_t offset)
{
	const struct module *file = module->continues ?: module;
	const struct variables *variables = file->variables;

	if (!variables || !variables->symbols.count)
		return NULL;

	uint64_t address =
		file->binary ? binary_data_address(file->binary, offset, file != module) : offset;
	size_t count = symbols_up_to(&variables->symbols, address);
	struct function *variable = count ? &variables->functions[count - 1] : NULL;

	return variable && offset >= variable->start && offset < variable->end ? variable : NULL;
}
