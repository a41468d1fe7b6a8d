/* Which function of a binary an address lies in: by PLT stub, symbol, or else CFI. */
#pragma once

#include "binary/binary.h"

/* The range is empty if nothing tells. No two ranges of one binary overlap. */
MUST_CHECK struct sonde_error *binary_function_at(struct binary *binary, uint64_t address,
						  struct code_range *range);

/* Fills an empty table with the variables, from the same symbols. The binary owns their names. */
MUST_CHECK struct sonde_error *binary_variables(struct binary *binary, symbol_table *variables);
