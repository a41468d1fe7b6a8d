/*
 * A stable sort by many numeric keys, in linear time. Of each key it keeps only the bits in which
 * the items differ. It sorts when it has a word of those, and goes on with the ties alone.
 */
#pragma once

#include "base/error.h"

struct sorter {
	const void **items;

	/* Of those whose order is still open. */
	struct tied {
		uint64_t key;
		const void *item;
	} * tied;
	uint64_t *values; /* of the key that is being added */
	uint32_t *places; /* among the items */
	size_t count;
	unsigned key_bits;
};

typedef uint64_t sorter_key(const void *context, const void *item);

/* Free it even if this fails. */
MUST_CHECK struct sonde_error *sorter_init(struct sorter *sorter, const void **items, size_t count);
void sorter_free(struct sorter *sorter);

/* Each key settles the ties of those that were added before it. */
MUST_CHECK struct sonde_error *sorter_add_key(struct sorter *sorter, sorter_key *key_of,
					      const void *context, bool is_descending);

/* Puts the items in their order. Those that stay tied with each other then have the same key. */
MUST_CHECK struct sonde_error *sorter_sort(struct sorter *sorter);
