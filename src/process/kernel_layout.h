/* Where the profiled kernel had its code: itself, its modules, BPF programs and trampolines. */
#pragma once

#include "binary/kernel_files.h"
#include "process/space.h"

/* Each but the kernel itself is a module of its own for each address that it was loaded at. */
struct kernel_part {
	uint64_t start, end;
	bool is_function; /* it is one function, and its module's path is that function's name */
};

/* All zeroes is an empty one. In its space, an offset is the address itself. */
struct kernel_layout {
	struct landmark landmark;
	uint64_t image_end;
	const char *release;	/* as uname has it, for the source to set if it knows */
	struct module *outside; /* holds the addresses that no mapping does; or NULL */
	struct table parts;	/* by module number */
};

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
