#include "process/pruning.h"

struct owned_part {
	const struct module *module;
	struct kernel_part *part;
};

static void want(struct module *module)
{
	if (module)
		module->is_wanted = true;
}

static void want_layers(const struct space *space)
{
	for (; space; space = space->under)
		for (size_t i = 0; i < space->count; i++)
			want(space->maps[i].module);
}

static void want_what_is_used(struct machine *machine)
{
	struct modules *modules = &machine->modules;

	want(modules->kernel);
	want(modules->unmapped);
	want(modules->cut);
	want_layers(machine->kernel_space);
	table_each(slot, &machine->threads) {
		const struct space *space = ((struct thread *)slot->pointer)->process->space;

		want_layers(space);
		want_layers(space ? space->data : NULL);
	}
	vec_each(module, &modules->all) {
		(*module)->is_wanted |= (*module)->binary || (*module)->holders;
		if ((*module)->is_wanted) {
			want((*module)->continues);
			want((*module)->plain);
		}
	}
}

struct sonde_error *machine_prune(struct machine *machine)
{
	struct table *parts = &machine->kernel.parts, renumbered = { 0 };
	AUTO_VEC VEC(struct owned_part) kept = { 0 };

	TRY_ALLOC(vec_reserve(&kept, parts->count) && table_reserve(&renumbered, parts->count));
	want_what_is_used(machine);
	table_each(slot, parts) {
		const struct module *module = machine->modules.all.items[slot->key];

		if (module->is_wanted)
			kept.items[kept.count++] = (struct owned_part){ module, slot->pointer };
		else
			free(slot->pointer);
	}
	table_free(parts);
	*parts = renumbered;
	modules_keep_wanted(&machine->modules);
	vec_each(owned, &kept)
		table_insert(parts, owned->module->number)->pointer = owned->part;
	return NULL;
}
