/* Which samples to make of a hardware trace: what perf's --itrace says. */
#pragma once

#include "base/base.h"

enum itrace_kind {
	ITRACE_INSTRUCTIONS = 1 << 0, /* of Arm SPE: every record, once */
	ITRACE_BRANCHES = 1 << 1,
	ITRACE_FIRST_CACHE = 1 << 2,
	ITRACE_LAST_CACHE = 1 << 3,
	ITRACE_TLB = 1 << 4,
	ITRACE_REMOTE = 1 << 5,
	ITRACE_MEMORY = 1 << 6, /* every load and store, once */
	ITRACE_ALL = (1 << 7) - 1,
};

/* All zeroes is perf's default: samples of every kind. */
struct itrace {
	bool is_given; /* by the user, so a command's own default does not apply */
	bool is_off;
	unsigned kinds;	       /* a sum of `enum itrace_kind`; 0 for all, unless it is given */
	uint64_t period;       /* of instructions; 0 for the decoder's own */
	bool period_is_time;   /* it is in nanoseconds or ticks */
	uint32_t branch_depth; /* of the branch stack that samples get; 0 for none */
};
