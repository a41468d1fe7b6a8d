/*
 * The kernel's copy of a stack ends at the first page that is not in memory. So one large buffer
 * that a function never fills would cut every stack below it, for the whole run.
 */
#pragma once

#include "pipeline/item.h"

/*
 * Reads the pages that a sample lacked, if we may. That maps the shared zero page there, which
 * takes no memory, changes no byte, and lets later copies pass.
 */
void fill_stack_hole(const struct item *item);
