#include "process/site.h"

struct sonde_error *sites_get(struct sites *sites, struct module *module, uint64_t offset,
			      bool is_return, struct site **site)
{
	*site = sites_find(sites, module, offset, is_return);
	if (*site)
		return NULL;

	struct table_slot *slot = table_insert(&sites->by_key, site_key(module, offset, is_return));

	TRY_ALLOC(slot && vec_reserve(&sites->all, 1) && (*site = malloc(sizeof **site)));
	**site = (struct site){ module, offset, is_return, (uint32_t)sites->all.count,
				.next_with_key = slot->pointer };
	slot->pointer = sites->all.items[sites->all.count++] = *site;
	return NULL;
}

void sites_free(struct sites *sites)
{
	vec_each(site, &sites->all)
		free(*site);
	vec_free(&sites->all);
	table_free(&sites->by_key);
}
