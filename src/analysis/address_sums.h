/*
 * The samples of a profile's nodes, by their data addresses. There may be nearly as many as there
 * are samples, so they are small, and are summed by sorting: a hash table would miss every cache.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct address_sum {
	uint64_t address, period;
	uint32_t samples, node;
};

/* All zeroes is an empty one. */
struct address_sums {
	VEC(struct address_sum) all;
	size_t sorted; /* how many the last sort left */
	size_t node_count;
};

/* By address. It joins those with the same node, as far as their counts have room. */
MUST_CHECK struct sonde_error *address_sums_sort(struct address_sums *sums);
MUST_CHECK struct sonde_error *address_sums_add(struct address_sums *sums, struct address_sum sum);
