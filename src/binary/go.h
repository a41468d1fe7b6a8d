/*
 * The table by which Go's runtime prints its own stacks, and which stripping therefore spares.
 * These do nothing for a binary that has none, or whose Go is older than 1.18.
 */
#pragma once

#include "binary/binary.h"

MUST_CHECK struct sonde_error *go_add_symbols(const struct binary *binary, symbol_table *symbols);

/* Writes the table's frame sizes as a .debug_frame. */
MUST_CHECK struct sonde_error *go_put_frames(struct buffer *out, const struct binary *binary);
