/*
 * Of a sleeping thread, only the stack pointer and the pc can be read. Where CFI counts from a
 * frame pointer that no callee has saved, the frame's size must come from the function's own code.
 */
#pragma once

#include "unwind/rule.h"

/* The CFA of a frame at `address`, whose rule that is. 0 unless the frame has one fixed size. */
uint64_t x86_64_cfa_from_sp(const struct binary *binary, uint64_t address, const struct rule *rule,
			    uint64_t sp);
