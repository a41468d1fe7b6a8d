/* perf's --itrace, for the commands that read samples. */
#pragma once

#include "base/error.h"
#include "pipeline/trace/itrace.h"

/* clang-format off */
#define ITRACE_OPTIONS(id, no_id) \
	{ id, "itrace", "[=KINDS]", "which samples to make of a hardware trace, such as b, M or i1i" }, \
	{ no_id, "no-itrace", NULL, "decode no hardware trace" }
/* clang-format on */

/* `text` is NULL for a bare --itrace. For --no-itrace, set itrace->is_off. */
MUST_CHECK struct sonde_error *parse_itrace(const char *text, struct itrace *itrace);
