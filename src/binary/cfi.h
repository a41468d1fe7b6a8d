/* A binary's call frame information, from .eh_frame or .debug_frame. */
#pragma once

#include "binary/binary.h"

/* The row for `address`, which the caller frees; NULL if there is none. */
Dwarf_Frame *cfi_row_at(struct binary *binary, uint64_t address);

/* These two see only what .eh_frame_hdr indexes. */
bool cfi_function_at(struct binary *binary, uint64_t address, struct code_range *range);
uint64_t cfi_next_function(struct binary *binary, uint64_t address); /* or UINT64_MAX */
