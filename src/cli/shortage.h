/*
 * Much code carries on without what it could not allocate: libelf takes the file for no ELF, and a
 * scratch buffer reads as empty. So the command notes each allocation that fails, whoever made it,
 * and does not pass its result off as whole.
 */
#pragma once

#include "base/error.h"

/* An error if any has failed. Sanitizers have their own allocator, and then none is noted. */
MUST_CHECK struct sonde_error *shortage_check(void);

/* For warnings about files, which would be blamed for what only the shortage has caused. */
void warn_unless_short(const char *text);
