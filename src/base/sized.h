/* Structs of the public interface that start with their size, so that they can grow. */
#pragma once

#include "base/error.h"

/* Fills `ours` from the caller's struct, which may be NULL, or from another version. */
MUST_CHECK struct sonde_error *sized_import(void *ours, size_t our_size, const void *theirs);

/* Fills as much of the caller's struct as it has room for. */
void sized_export(void *theirs, const void *ours, size_t our_size);
