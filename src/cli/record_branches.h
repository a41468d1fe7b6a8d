/* perf's names for the kinds of branch that a branch stack can hold. */
#pragma once

#include "base/error.h"

/* A list such as "any_call,u", to PERF_SAMPLE_BRANCH_ bits. */
MUST_CHECK struct sonde_error *parse_branch_filter(const char *list, uint64_t *filter);
