/* A sorted table of named address ranges that do not overlap. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct symbol {
	uint64_t start;
	const char *name; /* owned by whoever fills the table */
	uint32_t size;
	bool size_is_bound; /* the size was not given: the symbol reaches at most this far */
	uint8_t info;	    /* for the filler's own use */
};

/* All zeroes is an empty one. */
typedef VEC(struct symbol) symbol_table;

/* Sorts the table, and keeps one name for each address: the one that `is_better` prefers. */
MUST_CHECK struct sonde_error *symbols_index(symbol_table *table,
					     bool (*is_better)(const struct symbol *a,
							       const struct symbol *b));

/* How many symbols start at or before `address`. Only the last of them can cover it. */
size_t symbols_up_to(const symbol_table *table, uint64_t address);

/* The code of one function. Its name is NULL if nothing gives one. */
struct code_range {
	uint64_t start, end;
	const char *name;
	bool is_plt_stub; /* the name is that of the stub's target */
};

bool symbols_find(const symbol_table *table, uint64_t address, struct code_range *range);
