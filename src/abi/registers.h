/* The names that perf gives the registers in a sample. */
#pragma once

#include "base/error.h"

/* For an architecture as uname calls it. NULL if the bit has no name there. */
const char *register_name(const char *arch, unsigned bit);

/* A list such as "ip,sp", or NULL for all that user code can see. */
MUST_CHECK struct sonde_error *registers_parse(const char *arch, const char *list, uint64_t *mask);
