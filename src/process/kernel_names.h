/* Chooses the symbols that fit the profiled kernel and each of its modules, and looks in them. */
#pragma once

#include "process/machine.h"

/* Symbols from some boot, and how much higher the code lay in that one than in the recording. */
struct moved_symbols {
	const symbol_table *table; /* NULL if none fit */
	uint64_t moved;
};

struct kernel_names {
	struct machine *machine;
	struct kallsyms *running;
	pthread_mutex_t lock;
	bool tried;
	struct kallsyms saved; /* the user's, or from perf's cache */
	struct moved_symbols image;
	struct table modules; /* by module number */
};

/* Many threads may call this at once. It gives the kernel's module its vmlinux, if there is one. */
MUST_CHECK struct sonde_error *kernel_names_load(struct kernel_names *names,
						 const struct module *module);

/* Leaves the range as it is if no symbols but those of a vmlinux can tell. */
MUST_CHECK struct sonde_error *kernel_names_find(struct kernel_names *names,
						 const struct module *module, uint64_t address,
						 struct code_range *range);
void kernel_names_free(struct kernel_names *names);
