/* The addresses that DWARF's entries cover, in an index that finds the entry for an address. */
#pragma once

#include "binary/dwarf/dwarf_die.h"

struct span {
	uint64_t start, end;
	uint64_t reach; /* the greatest end of this span and those before it */
	uint64_t owner;
};

/* They may overlap. All zeroes is an empty index. */
struct spans {
	VEC(struct span) all;
	uint64_t ranges_read;
};

/* Linkers move discarded code to address 0, 1, -1 or -2, none of which lies among the kept code. */
bool is_kept_code(const struct dwarf_unit *unit, uint64_t address);

/* Leaves out what is empty, and what the linker has discarded. */
MUST_CHECK struct sonde_error *spans_add(struct spans *spans, const struct dwarf_unit *unit,
					 uint64_t start, uint64_t end, uint64_t owner);

/* Adds all the addresses of an entry. */
MUST_CHECK struct sonde_error *spans_add_die(struct spans *spans, const struct dwarf_unit *unit,
					     const struct die_attributes *die, uint64_t owner);

/* Call it between adding and looking up. */
MUST_CHECK struct sonde_error *spans_sort(struct spans *spans);

/* The next span that holds an address, going backwards from `after`, or from the end if NULL. */
const struct span *spans_next(const struct spans *spans, uint64_t address,
			      const struct span *after);

/*
 * Of those that hold an address, the one that starts last; NULL if none does. Among equals it is
 * the first that was added, as a linker keeps the first copy of a function.
 */
const struct span *spans_find(const struct spans *spans, uint64_t address);
