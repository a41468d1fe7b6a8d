#include "process/describe.h"

static struct sonde_error *name_site(struct namer *namer, unsigned wants, struct site *site)
{
	if (!(wants & WANT_NAMES))
		return namer_unknown(namer, site->module, &site->function);
	return namer_find(namer, site->module, site->offset - site->is_return, &site->function);
}

struct sonde_error *describe_sites(struct describer *describer, unsigned wants,
				   struct site *const *sites, size_t count)
{
	struct scope *scopes;

	TRY_ALLOC(vec_reserve(&describer->blocks, 1) && (scopes = calloc(count, sizeof *scopes)));
	describer->blocks.items[describer->blocks.count++] = scopes;
	for (size_t i = 0; i < count; i++) {
		TRY(name_site(describer->namer, wants, sites[i]));
		scopes[i].function = sites[i]->function;
		sites[i]->scopes = &scopes[i];
		sites[i]->scope_count = 1;
	}
	return NULL;
}

void describer_free(struct describer *describer)
{
	vec_each(block, &describer->blocks)
		free(*block);
	vec_free(&describer->blocks);
}
