/*
 * The variables of a module. They are loaded all at once and never change, so that any thread can
 * name a data address, and none has to be remembered.
 */
#pragma once

#include "process/namer.h"

/* The site at this offset stands for all of a module's data. */
#define DATA_OFFSET UINT64_MAX

struct variables {
	symbol_table symbols;	    /* by their addresses in the binary, or in the kernel */
	struct function *functions; /* one for each symbol: the same, to those who show names */
	uint64_t start, end;	    /* of the kernel's image */
};

/* Sets module->variables, unless it is too early to tell which file the module is. */
MUST_CHECK struct sonde_error *variables_load(struct namer *namer, struct module *module);
void variables_free(struct variables *variables);

/* NULL if no variable that has been loaded holds the offset. */
struct function *variable_at(const struct module *module, uint64_t offset);

/* Whether the address belongs to the kernel's image, as opposed to what the kernel allocates. */
static inline bool is_in_kernel_image(const struct module *kernel, uint64_t address)
{
	return kernel->variables && address >= kernel->variables->start &&
	       address < kernel->variables->end;
}
