#include "analysis/interner.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static uint64_t hash_bytes(const char *bytes, size_t size)
{
	uint64_t hash = mix(0, size), word;

	for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
		memcpy(&word, bytes, sizeof word);
		hash = mix(hash, word);
	}
	word = 0;
	memcpy(&word, bytes, size);
	return mix(hash, word);
}

/* Blocks grow with the number of them, so that a small interner stays small. */
static struct sonde_error *add_block(struct interner *interner, size_t least)
{
	size_t size = MAX(least, KiB(4) << MIN(interner->blocks.count, 10));

	TRY_ALLOC(vec_reserve(&interner->blocks, 1) && (interner->room = malloc(size)));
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

struct sonde_error *intern(struct interner *interner, const void *bytes, size_t size,
			   uint32_t *number)
{
	/* Where two hashes are the same, the later bytes take the next key. */
	for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
		struct table_slot *slot = table_insert(&interner->by_hash, hash & INT64_MAX);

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

void interner_free(struct interner *interner)
{
	vec_each(block, &interner->blocks)
		free(*block);
	vec_free(&interner->blocks);
	interner->room = NULL;
	vec_free(&interner->all);
	table_free(&interner->by_hash);
}
