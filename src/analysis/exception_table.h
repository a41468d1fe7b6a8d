/* Exceptions summed by kind, and by the instruction that they are taken from. */
#pragma once

#include "analysis/exceptions.h"

struct exception_counts {
	uint64_t all;
	uint64_t resumed[RESUMPTIONS];
};

struct exception_row {
	const struct site *site;
	enum exception_kind kind;
	struct exception_counts counts;
};

/* All zeroes is an empty one. */
struct exception_table {
	struct exception_counts whole, kinds[EXCEPTION_KINDS];
	uint64_t inferred;
	VEC(struct exception_row) rows;
	struct table by_key;
};

/* Runs the replay as find_exceptions does. The most frequent row comes first. */
MUST_CHECK struct sonde_error *exception_table_fill(struct exception_table *table,
						    struct replay *replay, unsigned kinds);
void exception_table_free(struct exception_table *table);
