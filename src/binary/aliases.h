/*
 * Among the symbols of one address, the one that perf would choose, so that both show the same
 * stacks. It compares demangled names, which we make only for the functions that are looked up.
 */
#pragma once

#include "binary/symbols.h"

/* Indexes a table of ELF symbols, and sets aside those whose choice needs demangling. */
MUST_CHECK struct sonde_error *aliases_index(symbol_table *table, symbol_table *aliases);

/* The name to show for a symbol of the indexed table. */
const char *aliases_choose(const symbol_table *aliases, const struct symbol *symbol);
