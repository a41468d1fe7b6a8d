/* Finds the function at each place in a module, and keeps one object for each function found. */
#pragma once

#include "process/kernel_names.h"

enum {
	NAME_CACHE_BITS = 17,	     /* a huge page */
	MAX_SYMBOL_LENGTH = KiB(32), /* longer ones are cut, so that any fits in a record */
};

struct name_cache_slot {
	uint64_t offset;
	struct function *function;
};

struct page_link;

struct namer {
	struct machine *machine;
	VEC(struct function *) functions; /* by index */
	struct table pages;		  /* leads to the functions in each stretch of a module */
	VEC(struct page_link) links;
	VEC(struct variables *) variables;
	struct name_cache_slot *cache;
	struct kallsyms kallsyms; /* of the running kernel */
	struct kernel_names kernel;
};

MUST_CHECK struct sonde_error *namer_init(struct namer *namer, struct machine *machine);
void namer_free(struct namer *namer);

/* For a recorder: frees all functions, which are found again as they are needed. */
void namer_forget(struct namer *namer);

/* Adds a function that a recording carries. Its symbol may be NULL. */
MUST_CHECK struct sonde_error *namer_add(struct namer *namer, struct module *module,
					 struct code_range range);

/* Adds a function that lies at no offset of its own. */
MUST_CHECK struct sonde_error *namer_add_inlined(struct namer *namer, struct module *module,
						 const char *name, struct function **function);

/* Gives module->unknown, which it adds if need be. */
MUST_CHECK struct sonde_error *namer_unknown(struct namer *namer, struct module *module,
					     struct function **function);

/*
 * Does ahead of time what the first namer_find in a module would have to: opens it and reads its
 * symbols. Threads may load different modules at once, while the namer has no other use.
 */
MUST_CHECK struct sonde_error *namer_load(struct namer *namer, struct module *module);

/* The slow half of namer_find. */
MUST_CHECK struct sonde_error *namer_look_up(struct namer *namer, struct module *module,
					     uint64_t offset, struct function **function);

/* Never NULL: where nothing is known, the function is module->unknown. */
MUST_CHECK static inline struct sonde_error *namer_find(struct namer *namer, struct module *module,
							uint64_t offset, struct function **function)
{
	uint64_t key = offset + ((uint64_t)module->number << 40);
	struct name_cache_slot *slot = &namer->cache[hash_to_bits(key, NAME_CACHE_BITS)];

	if (slot->offset != offset || !slot->function || slot->function->module != module) {
		TRY(namer_look_up(namer, module, offset, function));
		*slot = (struct name_cache_slot){ offset, *function };
	}
	*function = slot->function;
	return NULL;
}

/* The slow half of namer_find_frame. */
MUST_CHECK struct sonde_error *namer_find_interrupted(struct namer *namer, struct module *module,
						      uint64_t offset, struct function **function);

/* For a return address, this finds the function that made the call. */
MUST_CHECK static inline struct sonde_error *namer_find_frame(struct namer *namer,
							      struct module *module,
							      uint64_t offset, bool is_return,
							      struct function **function)
{
	TRY(namer_find(namer, module, offset - is_return, function));
	if (module->kind == MODULE_KERNEL && offset == (*function)->end)
		return namer_find_interrupted(namer, module, offset, function);
	return NULL;
}
