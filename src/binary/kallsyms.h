/* The symbols of the running kernel. */
#pragma once

#include "abi/record.h"
#include "binary/symbols.h"

/* All zeroes is one that is not loaded. It loads empty where the kernel hides its addresses. */
struct kallsyms {
	bool tried;
	struct buffer text; /* holds the names */
	symbol_table symbols;
	uint64_t text_start, text_end; /* _text and _etext */
};

/* Does nothing after the first time. */
MUST_CHECK struct sonde_error *kallsyms_load(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

struct build_id running_kernel_build_id(void);
