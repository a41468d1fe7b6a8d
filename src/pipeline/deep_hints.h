/* A live sample's deep copy, and the hints that make the next one smaller. */
#pragma once

#include "unwind/unwinder.h"

/* NULL if it has none. */
const struct deep_copy *deep_copy_of(const struct perf_event_header *live_sample);

void deep_hints_update(const struct deep_walk *walk, const struct stack_end *end, uint64_t sp);
