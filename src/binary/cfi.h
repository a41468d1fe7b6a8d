/*
 * Finds a binary's FDEs, in .eh_frame or else .debug_frame. libdw can do this too, and checks us
 * in the tests; but it builds a tree node for each FDE, which was a fifth of the recorder's time.
 */
#pragma once

#include "binary/binary.h"

/* The others need this first. It does nothing the second time. */
MUST_CHECK struct sonde_error *cfi_load(struct binary *binary);

/* False if no FDE covers the address. */
bool cfi_find(const struct binary *binary, uint64_t address, struct fde *fde);

/* Where the first FDE after `address` starts, or UINT64_MAX. */
uint64_t cfi_next_function(const struct binary *binary, uint64_t address);
