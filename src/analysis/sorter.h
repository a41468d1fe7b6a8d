/*
 * A stable sort by many numeric keys, in linear time. Of each key it keeps only the bits in which
 * the items differ, so a dozen keys mostly take one pass of the radix sort.
 */
#pragma once

#include "base/error.h"

struct sorter {
	uint64_t *values; /* for the caller to fill, by item, before each sorter_add_key */

	size_t count;
	uint64_t *packed; /* by item: the keys that it is not yet sorted by */
	unsigned packed_bits;
	struct sorted {
		uint64_t key, item;
	} * order;
};

/* Free it even if this fails. */
MUST_CHECK struct sonde_error *sorter_init(struct sorter *sorter, size_t count);
void sorter_free(struct sorter *sorter);

/* Each key outranks those that were added before it. */
MUST_CHECK struct sonde_error *sorter_add_key(struct sorter *sorter, bool is_descending);

/* Puts the items in their order. */
MUST_CHECK struct sonde_error *sorter_finish(struct sorter *sorter, const void **items);
