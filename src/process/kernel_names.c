#include "process/kernel_names.h"

enum {
	MODULE_ALIGNMENT = KiB(4),
};

struct module_names {
	char name[KERNEL_MODULE_NAME_SIZE];
	struct moved_symbols symbols;
	struct ko_file ko;
};

static const struct search *search_of(const struct kernel_names *names)
{
	return &names->machine->modules.search;
}

static const struct build_id *recorded_build_id(const struct kernel_names *names)
{
	return module_build_id(names->machine->modules.kernel);
}

/* KASLR moves the kernel as a whole. */
static void use_if_placed(struct kernel_names *names, const struct kallsyms *kallsyms)
{
	uint64_t there = landmark_in(kallsyms, names->machine->kernel.landmark);
	uint64_t recorded = names->machine->kernel.landmark.address;

	if (there && recorded)
		names->image = (struct moved_symbols){ &kallsyms->image, there - recorded };
}

/* Without a build ID, the host, the release and both ends of the kernel must all agree. */
static struct sonde_error *is_this_boot(struct kernel_names *names, bool *is)
{
	const struct kernel_layout *layout = &names->machine->kernel;
	const struct build_id *recorded = recorded_build_id(names);
	struct kallsyms *running = names->running;

	*is = false;
	if (!layout->landmark.address ||
	    (recorded->size ? !is_running_kernel(recorded)
			    : !names->machine->modules.origin.is_this_kernel))
		return NULL;
	TRY(kallsyms_load_text(running));
	if (landmark_in(running, layout->landmark) != layout->landmark.address)
		return NULL;
	*is = recorded->size || layout->image_end == running->etext;
	if (!*is)
		TRY(kallsyms_load(running));
	*is |= layout->image_end == running->edata;
	return NULL;
}

static struct sonde_error *try_running_kernel(struct kernel_names *names)
{
	bool fits = is_running_kernel(recorded_build_id(names));

	if (!fits)
		TRY(is_this_boot(names, &fits));
	if (fits && names->machine->kernel.landmark.address) {
		TRY(kallsyms_load_text(names->running));
		use_if_placed(names, names->running);
	}
	return NULL;
}

static struct sonde_error *load_users_kallsyms(struct kernel_names *names)
{
	const struct search *search = search_of(names);

	TRY(kallsyms_load_file(&names->saved, search->kallsyms));
	names->image.table = &names->saved.image; /* of the same boot, unless it shows otherwise */
	use_if_placed(names, &names->saved);
	if (!names->saved.image.count && !names->saved.added.count && search->warn)
		search->warn("the kallsyms file has no symbols with addresses; copy it as root");
	return NULL;
}

static struct sonde_error *load_image(struct kernel_names *names)
{
	struct module *kernel = names->machine->modules.kernel;
	struct finder *finder = &names->machine->modules.finder;
	struct landmark landmark = names->machine->kernel.landmark;
	const struct search *search = search_of(names);

	if (names->tried)
		return NULL;
	names->tried = true;
	TRY(find_vmlinux(finder, recorded_build_id(names), landmark, &kernel->binary));
	if (search->kallsyms)
		return load_users_kallsyms(names);
	if (kernel->binary || kernel->named_by_recorder)
		return NULL;
	TRY(find_cached_kallsyms(search, recorded_build_id(names), &names->saved));
	use_if_placed(names, &names->saved);
	if (!names->image.table)
		TRY(try_running_kernel(names));
	return names->image.table ? NULL
				  : download_vmlinux(finder, recorded_build_id(names), landmark,
						     &kernel->binary);
}

/* The lowest symbol of a module lies in its first page, unless that has been stripped. */
static void try_users_kallsyms(const struct kallsyms *kallsyms, const struct kernel_part *part,
			       struct module_names *module)
{
	vec_each(symbol, &kallsyms->added) {
		if (!symbol->size || !equal(kallsyms_owner(symbol->name), module->name))
			continue;
		if (symbol->start - part->start < MODULE_ALIGNMENT)
			module->symbols.table = &kallsyms->added;
		else if (symbol->start % MODULE_ALIGNMENT == 0)
			module->symbols = (struct moved_symbols){ &kallsyms->added,
								  symbol->start - part->start };
		return;
	}
}

static struct sonde_error *try_running_module(struct kernel_names *names, const struct build_id *id,
					      const struct kernel_part *part,
					      struct module_names *module)
{
	AUTO_VEC running_module_list loaded = { 0 };

	TRY(running_modules(&loaded));
	vec_each(running, &loaded) {
		if (!equal(running->name, module->name))
			continue;

		struct build_id running_id = running_module_build_id(running);
		bool fits = id->size && build_id_equal(id, &running_id);

		if (!id->size && running->start == part->start)
			TRY(is_this_boot(names, &fits));
		if (!fits)
			break;
		module->symbols = (struct moved_symbols){ &names->running->added,
							  running->start - part->start };
		return kallsyms_load(names->running);
	}
	return NULL;
}

/* Never from perf's copy of kallsyms: the module may have been rebuilt since that was made. */
static struct sonde_error *load_module(struct kernel_names *names, const struct module *module,
				       const struct kernel_part *part)
{
	struct table_slot *slot = table_insert(&names->modules, module->number);
	const struct build_id *id = module_build_id(module);
	struct module_names *found;

	TRY_ALLOC(slot);
	if (slot->pointer)
		return NULL;
	TRY_ALLOC(slot->pointer = found = calloc(1, sizeof *found));
	kernel_module_name(module->path, found->name);
	if (search_of(names)->kallsyms)
		try_users_kallsyms(&names->saved, part, found);
	if (!found->symbols.table && !names->machine->modules.kernel->named_by_recorder)
		TRY(try_running_module(names, id, part, found));
	if (!found->symbols.table)
		TRY(find_ko_file(&names->machine->modules.finder, id, part->file, &found->ko));
	if (found->ko.file.elf)
		found->symbols = (struct moved_symbols){ &found->ko.symbols, -part->start };
	return NULL;
}

static struct sonde_error *load(struct kernel_names *names, const struct module *module)
{
	const struct kernel_part *part = kernel_part_of(&names->machine->kernel, module);

	if (part && part->is_function)
		return NULL;
	if (names->machine->is_live)
		return kallsyms_load(names->running);
	if (!part || search_of(names)->kallsyms)
		TRY(load_image(names));
	return part ? load_module(names, module, part) : NULL;
}

struct sonde_error *kernel_names_load(struct kernel_names *names, const struct module *module)
{
	pthread_mutex_lock(&names->lock);

	struct sonde_error *error = load(names, module);

	pthread_mutex_unlock(&names->lock);
	return error;
}

static bool find_moved(struct moved_symbols symbols, uint64_t address, struct code_range *range)
{
	if (!symbols.table || !symbols_find(symbols.table, address + symbols.moved, range))
		return false;
	range->start -= symbols.moved;
	range->end -= symbols.moved;
	return true;
}

static void find_in_module(const struct module_names *module, uint64_t address,
			   struct code_range *range)
{
	struct code_range found;

	if (find_moved(module->symbols, address, &found) &&
	    (module->ko.file.elf || equal(kallsyms_owner(found.name), module->name)))
		*range = found;
}

struct sonde_error *kernel_names_find(struct kernel_names *names, const struct module *module,
				      uint64_t address, struct code_range *range)
{
	const struct kernel_part *part = kernel_part_of(&names->machine->kernel, module);

	TRY(kernel_names_load(names, module));
	if (part && part->is_function) {
		*range = (struct code_range){ part->start, part->end, module->path };
	} else if (names->machine->is_live) {
		if (!symbols_find(&names->running->image, address, range))
			symbols_find(&names->running->added, address, range);
	} else if (part) {
		find_in_module(table_pointer(&names->modules, module->number), address, range);
	} else if (!find_moved(names->image, address, range) && search_of(names)->kallsyms &&
		   !names->image.moved) {
		symbols_find(&names->saved.added, address, range);
	}
	return NULL;
}

void kernel_names_free(struct kernel_names *names)
{
	table_each(slot, &names->modules) {
		struct module_names *module = slot->pointer;

		if (module)
			ko_file_free(&module->ko);
		free(module);
	}
	table_free(&names->modules);
	kallsyms_free(&names->saved);
}
