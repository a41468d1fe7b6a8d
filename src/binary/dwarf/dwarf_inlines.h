/* Which functions were inlined at an address. A function's calls are read when it is first hit. */
#pragma once

#include "base/table.h"
#include "binary/dwarf/dwarf_ranges.h"

struct inlined_call {
	struct dwarf_value callee;
	const char *name;     /* the callee's */
	uint64_t declaration; /* likewise */
	uint32_t file, line;  /* of the call */
	uint32_t depth;
	uint32_t outward; /* how many calls before it its caller is, or 0 if that is not inlined */
};

/* All zeroes, but for the unit. */
struct inlines {
	struct dwarf_unit *unit;
	bool is_indexed;
	struct spans functions; /* owned by the offsets of their entries */
	struct table calls;	/* by those offsets */
};

/* The innermost call. NULL if there is none, or if it or one around it has no name. */
MUST_CHECK struct sonde_error *inlines_find(struct inlines *inlines, uint64_t address,
					    const struct inlined_call **call);
void inlines_free(struct inlines *inlines);

static inline const struct inlined_call *outer_call(const struct inlined_call *call)
{
	return call->outward ? call - call->outward : NULL;
}
