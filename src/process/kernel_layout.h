/* Where the profiled kernel had its code: itself, its modules, BPF programs and trampolines. */
#pragma once

#include "binary/kernel_files.h"
#include "process/space.h"

/* Each but the kernel itself is a module of its own for each address that it was loaded at. */
struct kernel_part {
	uint64_t start, end;
	bool is_function; /* it is one function, and its module's path is that function's name */
	const char *file; /* the .ko, or else what the recording calls it */
	uint64_t offset;  /* in that, as it was mapped */
};

/* In its space, an offset is the address itself. */
struct kernel_layout {
	struct landmark landmark;
	uint64_t image_end;
	struct module *outside; /* holds the addresses that no mapping does; or NULL */
	struct table parts;	/* by module number */
};

/* As in perf, what no mapping holds is not taken for the kernel's own code... */
MUST_CHECK struct sonde_error *kernel_layout_map_outside(struct kernel_layout *layout,
							 struct modules *modules,
							 struct space **space);

/* ...unless sonde's recorder has named it as that. */
static inline void kernel_layout_heed_recorder(struct kernel_layout *layout,
					       const struct modules *modules, struct space **space)
{
	if (layout->outside && modules->kernel->named_by_recorder && !layout->image_end) {
		layout->outside = NULL;
		space_release(TAKE(*space));
	}
}

MUST_CHECK struct sonde_error *kernel_layout_map(struct kernel_layout *layout,
						 struct modules *modules, struct space **space,
						 struct mmap_record mmap, struct module **mapped);

/* Takes a KSYMBOL record. */
MUST_CHECK struct sonde_error *kernel_layout_symbol(struct kernel_layout *layout,
						    struct modules *modules, struct space **space,
						    const struct perf_event_header *record);
void kernel_layout_free(struct kernel_layout *layout);

/* NULL for the kernel itself, and for `outside`. */
static inline const struct kernel_part *kernel_part_of(const struct kernel_layout *layout,
						       const struct module *module)
{
	return table_pointer(&layout->parts, module->number);
}
