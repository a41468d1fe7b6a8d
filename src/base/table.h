/* A hash table from 64-bit keys to numbers or pointers. All zeroes is an empty one. */
#pragma once

#include "base/base.h"

/* UINT64_MAX marks a free slot, and so cannot be a key: it is never found. */
#define TABLE_FREE UINT64_MAX

struct table_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
};

struct table {
	struct table_slot *slots;
	size_t count, capacity;
	unsigned bits;
};

/* Slots move when keys are added or removed. */
static inline struct table_slot *table_find(const struct table *table, uint64_t key)
{
	if (!table->count)
		return NULL;
	for (size_t i = hash_to_bits(key, table->bits);; i = (i + 1) & (table->capacity - 1)) {
		if (table->slots[i].key == TABLE_FREE)
			return NULL;
		if (table->slots[i].key == key)
			return &table->slots[i];
	}
}

static inline void *table_pointer(const struct table *table, uint64_t key)
{
	const struct table_slot *slot = table_find(table, key);

	return slot ? slot->pointer : NULL;
}

/* The key's slot, added with the value 0 if it is new. NULL if memory ran out. */
MUST_CHECK struct table_slot *table_insert(struct table *table, uint64_t key);

/* After this, inserting allocates nothing while the table has fewer than `count` keys. */
MUST_CHECK bool table_reserve(struct table *table, size_t count);
void table_remove(struct table *table, uint64_t key);
void table_free(struct table *table);

#define table_each(slot, table)                                         \
	for (struct table_slot *slot = (table)->slots;                  \
	     slot && slot < (table)->slots + (table)->capacity; slot++) \
		if (slot->key != TABLE_FREE)
