#include "analysis/interner.h"

#include "base/hash.h"
#include "base/huge.h"

/* Blocks grow with the number of them, so that a small interner stays small. */
static struct sonde_error *add_block(struct interner *interner, size_t least)
{
	size_t size = MAX(least, KiB(4) << MIN(interner->blocks.count, 10));

	TRY_ALLOC(vec_reserve(&interner->blocks, 1) && (interner->room = huge_malloc(size)));
	interner->blocks.items[interner->blocks.count++] = interner->room;
	interner->room_left = size;
	return NULL;
}

static struct sonde_error *add_copy(struct interner *interner, const void *bytes, size_t size)
{
	size_t taken = align8(size + 1);

	TRY_ALLOC(interner->all.count < INT32_MAX && vec_reserve(&interner->all, 1));
	if (!interner->room || interner->room_left < taken)
		TRY(add_block(interner, taken));
	*(char *)mempcpy(interner->room, bytes, size) = '\0';
	interner->all.items[interner->all.count++] = (struct interned){ interner->room, size };
	interner->room += taken;
	interner->room_left -= taken;
	return NULL;
}

static struct sonde_error *intern_hashed(struct interner *interner, const void *bytes, size_t size,
					 uint64_t hash, uint32_t *number)
{
	/* Where two hashes are the same, the later bytes take the next key. */
	for (;; hash++) {
		struct table_slot *slot = table_insert(&interner->by_hash, hash);

		TRY_ALLOC(slot);
		if (!slot->number) {
			TRY(add_copy(interner, bytes, size));
			slot->number = interner->all.count;
		}
		*number = (uint32_t)(slot->number - 1);

		const struct interned *known = &interner->all.items[*number];

		if (known->size == size && memcmp(known->bytes, bytes, size) == 0)
			return NULL;
	}
}

struct sonde_error *intern(struct interner *interner, const void *bytes, size_t size,
			   uint32_t *number)
{
	return intern_hashed(interner, bytes, size, hash_bytes(0, bytes, size), number);
}

/* Prefetches slots, then entries, then bytes: each pass reads what the one before has fetched. */
static void prefetch_known(const struct interner *interner, const uint64_t *hashes, size_t count,
			   size_t size)
{
	const struct table *table = &interner->by_hash;
	const struct interned *known[MOST_AT_ONCE];
	size_t found = 0;

	for (size_t i = 0; i < count && table->count; i++)
		__builtin_prefetch(&table->slots[hash_to_bits(hashes[i], table->bits)]);
	for (size_t i = 0; i < count; i++) {
		const struct table_slot *slot = table_find(table, hashes[i]);

		if (slot && slot->number) {
			known[found] = &interner->all.items[slot->number - 1];
			__builtin_prefetch(known[found++]);
		}
	}
	for (size_t i = 0; i < found; i++)
		prefetch_bytes(known[i]->bytes, size);
}

struct sonde_error *intern_many(struct interner *interner, const void *runs, size_t size,
				size_t count, uint32_t *numbers)
{
	const char *bytes = runs;
	uint64_t hashes[MOST_AT_ONCE];

	for (size_t i = 0; i < count; i++)
		hashes[i] = hash_bytes(0, bytes + i * size, size);
	prefetch_known(interner, hashes, count, size);
	for (size_t i = 0; i < count; i++)
		TRY(intern_hashed(interner, bytes + i * size, size, hashes[i], &numbers[i]));
	return NULL;
}

void interner_free(struct interner *interner)
{
	vec_each(block, &interner->blocks)
		free(*block);
	vec_free(&interner->blocks);
	interner->room = NULL;
	vec_free(&interner->all);
	table_free(&interner->by_hash);
}
