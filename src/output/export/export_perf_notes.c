#include "output/export/export_perf_notes.h"

#include "pipeline/notes.h"

/*
 * Notes make a reader trust a file only by its build ID. So they are for files that have one and
 * were found, and for those without that were found to have changed.
 */
static bool deserves_notes(const struct module *module)
{
	if (module->kind == MODULE_KERNEL)
		return true;
	if (module->kind != MODULE_FILE && module->kind != MODULE_VDSO)
		return false;
	if (module_build_id(module)->size)
		return module->binary;
	return !module->binary && module->id.inode && !module->owner->origin.is_other_host;
}

static struct sonde_error *note_module(struct buffer *out, struct export_notes *notes,
				       const struct module *module)
{
	struct table_slot *slot = table_insert(&notes->modules, module->number);

	TRY_ALLOC(slot);
	if (!slot->number++) /* as its mappings name it, for they are copied as they are */
		note_put_module(out, &(struct module){ module->number, module->kind,
						       .path = module->path, .id = module->id,
						       .was_found = module->was_found });
	return NULL;
}

struct sonde_error *note_new_functions(struct buffer *out, struct export_notes *notes,
				       const struct namer *namer)
{
	while (notes->functions < namer->functions.count) {
		const struct function *function = namer->functions.items[notes->functions++];

		if (!deserves_notes(function->module))
			continue;
		if (has_bounds(function) || function->module->kind != MODULE_KERNEL)
			TRY(note_module(out, notes, function->module));
		if (has_bounds(function))
			note_put_function(out, function);
	}
	return NULL;
}

struct sonde_error *note_joined_quality(struct buffer *out, struct export_notes *notes,
					const struct quality *quality)
{
	for (size_t cause = 0; cause < CUT_CAUSES; cause++)
		if (quality->cuts[cause].example)
			TRY(note_module(out, notes, quality->cuts[cause].example));
	note_put_quality(out, quality);
	return NULL;
}

void export_notes_free(struct export_notes *notes)
{
	table_free(&notes->modules);
}
