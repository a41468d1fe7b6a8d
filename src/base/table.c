/* Open addressing with linear probing, at most half full. */
#include "base/table.h"

static struct table_slot *free_slot_for(const struct table *table, uint64_t key)
{
	size_t i = hash_to_bits(key, table->bits);

	while (table->slots[i].key != TABLE_FREE)
		i = (i + 1) & (table->capacity - 1);
	return &table->slots[i];
}

static bool grow(struct table *table)
{
	struct table larger = { .count = table->count, .bits = MAX(table->bits + 1, 4) };

	larger.capacity = (size_t)1 << larger.bits;
	larger.slots = reallocarray(NULL, larger.capacity, sizeof *larger.slots);
	if (!larger.slots)
		return false;
	memset(larger.slots, 0xff, larger.capacity * sizeof *larger.slots);
	table_each(slot, table)
		*free_slot_for(&larger, slot->key) = *slot;
	free(table->slots);
	*table = larger;
	return true;
}

bool table_reserve(struct table *table, size_t count)
{
	while (count * 2 > table->capacity)
		if (!grow(table))
			return false;
	return true;
}

struct table_slot *table_insert(struct table *table, uint64_t key)
{
	struct table_slot *slot = table_find(table, key);

	if (slot)
		return slot;
	if (!table_reserve(table, table->count + 1))
		return NULL;
	slot = free_slot_for(table, key);
	*slot = (struct table_slot){ .key = key };
	table->count++;
	return slot;
}

void table_remove(struct table *table, uint64_t key)
{
	const struct table_slot *slot = table_find(table, key);

	if (!slot)
		return;

	/* Keys that probed past the hole move back into it, so that no tombstone is needed. */
	size_t mask = table->capacity - 1;
	size_t hole = (size_t)(slot - table->slots);

	for (size_t i = (hole + 1) & mask; table->slots[i].key != TABLE_FREE; i = (i + 1) & mask) {
		size_t home = hash_to_bits(table->slots[i].key, table->bits);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole].key = TABLE_FREE;
	table->count--;
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}
