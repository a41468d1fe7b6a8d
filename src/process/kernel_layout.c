#include "process/kernel_layout.h"

static struct sonde_error *map_code(struct space **space, uint64_t start, uint64_t end,
				    struct module *module)
{
	return space_map(space, (struct map){ start, end, start, module });
}

static struct sonde_error *add_part(struct kernel_layout *layout, struct space **space,
				    struct module *module, struct kernel_part part)
{
	struct table_slot *slot = table_insert(&layout->parts, module->number);

	TRY_ALLOC(slot && (slot->pointer || (slot->pointer = malloc(sizeof part))));
	*(struct kernel_part *)slot->pointer = part;
	return map_code(space, part.start, part.end, module);
}

struct sonde_error *kernel_layout_map_outside(struct kernel_layout *layout, struct modules *modules,
					      struct space **space)
{
	TRY(modules_get(modules, modules->unmapped->path, &(struct file_id){ 0 }, true,
			&layout->outside));
	TRY(map_code(space, 0, BIT(63), modules->unmapped));
	return map_code(space, BIT(63), UINT64_MAX, layout->outside);
}

static struct sonde_error *map_image(struct kernel_layout *layout, struct modules *modules,
				     struct space **space, const struct mmap_record *mmap)
{
	/* A recorder from which the addresses were hidden maps nothing, and means everything. */
	uint64_t end = mmap->start || mmap->length ? mmap_end(mmap) : UINT64_MAX;

	kernel_layout_heed_recorder(layout, modules, space);
	layout->landmark =
		(struct landmark){ equal(mmap->path, KERNEL_PATH "_stext"), mmap->offset };
	layout->image_end = end;
	if (mmap->file.build_id.size)
		modules->kernel->found_build_id = mmap->file.build_id;
	return map_code(space, mmap->start, end, modules->kernel);
}

/* From Linux 6.4, the size of a module includes data that lies elsewhere. */
static uint64_t end_before_others(const struct kernel_layout *layout, const struct space *space,
				  uint64_t start, uint64_t end)
{
	for (const struct map *next = space_next(space, start); next && next->start < end;
	     next = space_next(space, next->start))
		if (kernel_part_of(layout, next->module))
			return next->start;
	return end;
}

struct sonde_error *kernel_layout_map(struct kernel_layout *layout, struct modules *modules,
				      struct space **space, struct mmap_record mmap,
				      struct module **mapped)
{
	mmap.file.inode = mmap.start;
	TRY(modules_get(modules, mmap.path, &mmap.file, true, mapped));
	if (*mapped == modules->kernel)
		return map_image(layout, modules, space, &mmap);
	if (!mmap.start || (*mapped)->kind != MODULE_KERNEL)
		return NULL;

	uint64_t end = end_before_others(layout, *space, mmap.start, mmap_end(&mmap));
	struct kernel_part part = { mmap.start, end, .file = (*mapped)->path, mmap.offset };
	char name[KERNEL_MODULE_NAME_SIZE];

	/* perf shows a module by its path only if the header lists a build ID for that. */
	kernel_module_name(mmap.path, name);
	if (!(*mapped)->found_build_id.size)
		TRY(modules_get(modules, name, &mmap.file, true, mapped));
	return *mapped == modules->kernel ? NULL : add_part(layout, space, *mapped, part);
}

struct sonde_error *kernel_layout_symbol(struct kernel_layout *layout, struct modules *modules,
					 struct space **space,
					 const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint64_t start = take_u64(&body);
	uint64_t end = start + take_u32(&body);
	struct module *module;

	take_u16(&body); /* what made it */

	uint16_t flags = take_u16(&body);
	const char *name = take_string(&body);

	if (body.overrun)
		return record_too_short(record);
	if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return map_code(space, start, end, layout->outside);
	TRY(modules_get(modules, name, &(struct file_id){ .inode = start, .generation = end }, true,
			&module));
	if (module == modules->kernel || module->kind != MODULE_KERNEL)
		return NULL;
	return add_part(layout, space, module, (struct kernel_part){ start, end, true });
}

void kernel_layout_free(struct kernel_layout *layout)
{
	table_each(slot, &layout->parts)
		free(slot->pointer);
	table_free(&layout->parts);
}
