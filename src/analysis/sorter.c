#include "analysis/sorter.h"

#include "base/sort.h"

enum {
	WIDEST_GAP = 8, /* fewer equal bits than this are cheaper to pack than to skip */
	MOST_BITS = 48, /* in one pass */
};

struct sonde_error *sorter_init(struct sorter *sorter, const void **items, size_t count)
{
	*sorter = (struct sorter){
		.tied = reallocarray(NULL, count + 1, sizeof *sorter->tied),
		.values = reallocarray(NULL, count + 1, sizeof *sorter->values),
		.count = count,
		.items = items,
		.places = reallocarray(NULL, count + 1, sizeof *sorter->places),
	};
	TRY_ALLOC(count <= UINT32_MAX && sorter->tied && sorter->values && sorter->places);
	for (size_t i = 0; i < count; i++) {
		sorter->tied[i] = (struct tied){ 0, items[i] };
		sorter->places[i] = (uint32_t)i;
	}
	return NULL;
}

void sorter_free(struct sorter *sorter)
{
	free(sorter->tied);
	free(sorter->values);
	free(sorter->places);
	*sorter = (struct sorter){ 0 };
}

static unsigned width_of(uint64_t bits)
{
	return bits ? 64 - (unsigned)__builtin_clzll(bits) : 0;
}

/* Each run of ties gets its number for a key. */
struct sonde_error *sorter_sort(struct sorter *sorter)
{
	struct tied *tied = sorter->tied;
	size_t kept = 0, runs = 0;
	bool ties_with_last = false;

	TRY_ALLOC(sort_by_key(tied, sorter->count, sizeof *tied));
	for (size_t i = 0; i < sorter->count; i++) {
		bool ties_with_next = i + 1 < sorter->count && tied[i].key == tied[i + 1].key;

		sorter->items[sorter->places[i]] = tied[i].item;
		if (ties_with_last || ties_with_next) {
			sorter->places[kept] = sorter->places[i];
			tied[kept++] = (struct tied){ runs, tied[i].item };
			runs += !ties_with_next;
		}
		ties_with_last = ties_with_next;
	}
	sorter->count = kept;
	sorter->key_bits = width_of(runs);
	return NULL;
}

static void pack(struct sorter *sorter, unsigned first, unsigned bits, uint64_t flip)
{
	struct tied *tied = sorter->tied;
	const uint64_t *values = sorter->values;

	for (size_t i = 0, count = sorter->count; i < count; i++)
		tied[i].key = tied[i].key << bits | ((values[i] ^ flip) >> first & (BIT(bits) - 1));
	sorter->key_bits += bits;
}

/* Packs those of the `wanted` bits that differ, from the top. Gives the ones that found no room. */
static uint64_t pack_some(struct sorter *sorter, uint64_t wanted, uint64_t flip)
{
	uint64_t differing = 0;

	for (size_t i = 1; i < sorter->count; i++)
		differing |= sorter->values[i] ^ sorter->values[0];
	for (differing &= wanted; differing && sorter->key_bits < 64;) {
		unsigned end = width_of(differing), first = end;
		unsigned room = MIN(64 - sorter->key_bits, MOST_BITS);

		while (differing && first - width_of(differing) < WIDEST_GAP &&
		       end - width_of(differing) < room) {
			first = width_of(differing) - 1;
			differing &= ~BIT(first);
		}
		pack(sorter, first, end - first, flip);
	}
	return differing;
}

struct sonde_error *sorter_add_key(struct sorter *sorter, sorter_key *key_of, const void *context,
				   bool is_descending)
{
	for (uint64_t left = UINT64_MAX;;) {
		for (size_t i = 0; i < sorter->count; i++)
			sorter->values[i] = key_of(context, sorter->tied[i].item);
		left = pack_some(sorter, left, is_descending ? UINT64_MAX : 0);
		if (!left)
			return NULL;
		TRY(sorter_sort(sorter));
	}
}
