/* Functions by name. Unlike the table that names addresses, this sees every alias. */
#pragma once

#include "binary/binary.h"

/*
 * Appends the functions that `name` stands for, each address once: by symbol, in any version, or by
 * demangled name without parameters, and with the copies that a compiler has specialised.
 * If there is none, the error suggests a name.
 */
MUST_CHECK struct sonde_error *binary_lookup(struct binary *binary, const char *name,
					     symbol_table *found);
