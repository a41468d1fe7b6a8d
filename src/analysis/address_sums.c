#include "analysis/address_sums.h"

#include "base/sort.h"

enum {
	FEWEST_TO_SORT = 1 << 20,
};

struct sonde_error *address_sums_sort(struct address_sums *sums)
{
	/* By node: its last sum among those that are kept, counting from 1. */
	AUTO_FREE uint32_t *latest = calloc(sums->node_count + 1, sizeof *latest);
	struct address_sum *all = sums->all.items;
	uint32_t kept = 0, first_at_address = 0;

	TRY_ALLOC(latest && sums->all.count < UINT32_MAX && vec_sort_by_key(&sums->all));
	vec_each(sum, &sums->all) {
		uint32_t *last = &latest[sum->node];

		if (kept && all[kept - 1].address != sum->address)
			first_at_address = kept;
		if (*last > first_at_address &&
		    all[*last - 1].samples <= UINT32_MAX - sum->samples) {
			all[*last - 1].period += sum->period;
			all[*last - 1].samples += sum->samples;
		} else {
			all[kept++] = *sum;
			*last = kept;
		}
	}
	sums->sorted = sums->all.count = kept;
	return NULL;
}

struct sonde_error *address_sums_add(struct address_sums *sums, struct address_sum sum)
{
	if (sums->all.count >= MAX(2 * sums->sorted, FEWEST_TO_SORT))
		TRY(address_sums_sort(sums));
	sums->node_count = MAX(sums->node_count, (size_t)sum.node + 1);
	TRY_ALLOC(vec_push(&sums->all, sum));
	return NULL;
}
