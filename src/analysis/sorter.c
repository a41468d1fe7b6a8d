#include "analysis/sorter.h"

#include "base/sort.h"

struct sonde_error *sorter_init(struct sorter *sorter, size_t count)
{
	*sorter = (struct sorter){
		.values = calloc(count + 1, sizeof *sorter->values),
		.count = count,
		.packed = calloc(count + 1, sizeof *sorter->packed),
		.order = calloc(count + 1, sizeof *sorter->order),
	};
	TRY_ALLOC(sorter->values && sorter->packed && sorter->order);
	for (size_t i = 0; i < count; i++)
		sorter->order[i].item = i;
	return NULL;
}

void sorter_free(struct sorter *sorter)
{
	free(sorter->values);
	free(sorter->packed);
	free(sorter->order);
}

static struct sonde_error *sort_by_packed(struct sorter *sorter)
{
	for (size_t i = 0; i < sorter->count; i++)
		sorter->order[i].key = sorter->packed[sorter->order[i].item];
	TRY_ALLOC(sort_by_key(sorter->order, sorter->count, sizeof *sorter->order));
	memset(sorter->packed, 0, sorter->count * sizeof *sorter->packed);
	sorter->packed_bits = 0;
	return NULL;
}

static void pack(struct sorter *sorter, unsigned first, unsigned bits, uint64_t flip)
{
	uint64_t mask = bits < 64 ? BIT(bits) - 1 : UINT64_MAX;
	unsigned at = sorter->packed_bits;

	for (size_t i = 0, count = sorter->count; i < count; i++)
		sorter->packed[i] |= ((sorter->values[i] ^ flip) >> first & mask) << at;
	sorter->packed_bits += bits;
}

struct sonde_error *sorter_add_key(struct sorter *sorter, bool is_descending)
{
	enum {
		WIDEST_GAP = 8, /* of equal bits that costs less to keep than a pass to skip it */
	};
	uint64_t differing = 0;

	for (size_t i = 1; i < sorter->count; i++)
		differing |= sorter->values[i] ^ sorter->values[0];
	while (differing) {
		unsigned first = (unsigned)__builtin_ctzll(differing), end = first;

		for (; end < 64 && differing >> end & (BIT(WIDEST_GAP) - 1); end++)
			differing &= ~BIT(end);
		if (sorter->packed_bits + (end - first) > 64)
			TRY(sort_by_packed(sorter));
		pack(sorter, first, end - first, is_descending ? UINT64_MAX : 0);
	}
	return NULL;
}

struct sonde_error *sorter_finish(struct sorter *sorter, const void **items)
{
	AUTO_FREE const void **sorted = calloc(sorter->count + 1, sizeof *sorted);

	TRY_ALLOC(sorted);
	TRY(sort_by_packed(sorter));
	for (size_t i = 0; i < sorter->count; i++)
		sorted[i] = items[sorter->order[i].item];
	for (size_t i = 0; i < sorter->count; i++)
		items[i] = sorted[i];
	return NULL;
}
