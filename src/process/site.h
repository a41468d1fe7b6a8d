/* Sites: the distinct places in code that frames lie at. Each is looked up once, and shared. */
#pragma once

#include "process/module.h"

/* A function that a site lies in, and the line of that function's source. */
struct scope {
	const struct function *function;
	const char *file; /* NULL if it is not known */
	uint32_t line;
};

struct site {
	struct module *module;
	uint64_t offset;
	bool is_return; /* the call that it stands for lies just before the offset */
	uint32_t index; /* counts up from 0 */
	struct site *next_with_key;

	/* The rest is set by describe_sites, and then never changes. */
	struct function *function; /* as the symbols have it */
	/* At least one: the functions that were inlined here, innermost first; then `function`. */
	const struct scope *scopes;
	size_t scope_count;
	bool is_in_other_code; /* than the pipeline's filter takes */
};

/* All zeroes is an empty set. */
struct sites {
	VEC(struct site *) all; /* by index */
	struct table by_key;
};

static inline uint64_t site_key(const struct module *module, uint64_t offset, bool is_return)
{
	return ((offset << 1 | is_return) + ((uint64_t)module->number << 40)) & INT64_MAX;
}

/* NULL if it has not been added. Many threads may look at once, while none adds. */
static inline struct site *sites_find(const struct sites *sites, const struct module *module,
				      uint64_t offset, bool is_return)
{
	struct site *site = table_pointer(&sites->by_key, site_key(module, offset, is_return));

	while (site && (site->module != module || site->offset != offset))
		site = site->next_with_key;
	return site;
}

/* Finds the site, or adds it. */
MUST_CHECK struct sonde_error *sites_get(struct sites *sites, struct module *module,
					 uint64_t offset, bool is_return, struct site **site);
void sites_free(struct sites *sites);
