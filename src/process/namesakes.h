/* Merges the functions that have the same name in several builds or boots of a module. */
#pragma once

#include "process/site.h"

/* All zeroes is an empty set. */
struct namesakes {
	struct table by_name;  /* the first of each, by a hash or else the next free key */
	struct table by_index; /* what each function that has been seen is taken for */
};

/* Replaces the function with the first of its namesakes, whose bounds may differ. */
MUST_CHECK struct sonde_error *namesakes_merge(struct namesakes *namesakes,
					       const struct function **function);
void namesakes_free(struct namesakes *namesakes);
