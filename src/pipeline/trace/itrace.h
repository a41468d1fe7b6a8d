/* Which samples to make of a hardware trace: what perf's --itrace says. */
#pragma once

#include "coresight/flow.h"

enum itrace_kind {
	ITRACE_INSTRUCTIONS = 1 << 0, /* of Arm SPE: every record, once */
	ITRACE_BRANCHES = 1 << 1,
	ITRACE_FIRST_CACHE = 1 << 2,
	ITRACE_LAST_CACHE = 1 << 3,
	ITRACE_TLB = 1 << 4,
	ITRACE_REMOTE = 1 << 5,
	ITRACE_MEMORY = 1 << 6, /* every load and store, once */
	ITRACE_GAPS = 1 << 7,	/* of an instruction trace, as items; perf's errors */
	ITRACE_ALL = (1 << 8) - 1,
	/*
	 * Of the branches, only those that enter an exception or return from one; and every gap,
	 * even GAP_PAUSED. A return whose own code is missing has the ip 0.
	 */
	ITRACE_EXCEPTIONS = 1 << 8,
	/* Of the branches, only these, and those that begin or end the trace. */
	ITRACE_CALLS = 1 << 9,
	ITRACE_RETURNS = 1 << 10,
};

/* Under ITRACE_CALLS or ITRACE_RETURNS, a branch is wanted if it has any of these flags. */
static inline uint16_t call_and_return_flags(unsigned kinds)
{
	return IS_TRACE_BEGIN | IS_TRACE_END | (kinds & ITRACE_CALLS ? IS_CALL : 0) |
	       (kinds & ITRACE_RETURNS ? IS_RETURN : 0);
}

enum {
	MAX_ITRACE_DEPTH = 1024,
};

/* All zeroes is perf's default: samples of every kind. */
struct itrace {
	bool is_given; /* by the user, so a command's own default does not apply */
	bool is_off;
	unsigned kinds;		/* a sum of `enum itrace_kind`; 0 for all, unless it is given */
	uint64_t period;	/* of instructions; 0 for the decoder's own */
	bool period_is_time;	/* it is in nanoseconds or ticks */
	uint32_t branch_depth;	/* of the branch stack that samples get; 0 for none */
	uint32_t chain_depth;	/* the same for their call chain */
	bool trusts_timestamps; /* they are of the kernel's clock, whatever the recording says */
	bool ignores_timestamps;

	/* For the command to set. They concern instruction traces only. */
	bool is_for_script; /* the default is then calls and gaps, as in perf script */
	bool wants_code;    /* the bytes of each sample's instruction */
};
