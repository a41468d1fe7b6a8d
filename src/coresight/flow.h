/* What an instruction trace says of a program's flow, whichever hardware made it. */
#pragma once

#include "base/base.h"

/* What a hardware trace says of a sample that is a branch. */
enum branch_flag {
	IS_BRANCH = 1 << 0,
	IS_CALL = 1 << 1,
	IS_RETURN = 1 << 2,
	IS_CONDITIONAL = 1 << 3,
	IS_MISPREDICTED = 1 << 4,
	IS_NOT_TAKEN = 1 << 5,
	IS_IN_TRANSACTION = 1 << 6,
	IS_SYSCALL = 1 << 7, /* with IS_CALL or IS_RETURN */
	IS_ASYNC = 1 << 8,
	IS_INTERRUPT = 1 << 9,	  /* the same, for every other exception */
	IS_TRACE_BEGIN = 1 << 10, /* its source is not known, and is 0 */
	IS_TRACE_END = 1 << 11,	  /* its target is not known, and is 0 */
};

enum exception_kind {
	EXCEPTION_NONE,
	EXCEPTION_RESET,
	EXCEPTION_DEBUG_HALT,
	EXCEPTION_SYSCALL,
	EXCEPTION_CALL, /* HVC or SMC */
	EXCEPTION_TRAP, /* also of an instruction that the kernel emulates */
	EXCEPTION_SYSTEM_ERROR,
	EXCEPTION_INSTRUCTION_DEBUG,
	EXCEPTION_DATA_DEBUG,
	EXCEPTION_ALIGNMENT,
	EXCEPTION_INSTRUCTION_FAULT,
	EXCEPTION_DATA_FAULT,
	EXCEPTION_IRQ,
	EXCEPTION_FIQ,
	EXCEPTION_OTHER, /* reserved, or the implementation's own */
	EXCEPTION_KINDS,
};

enum gap_cause {
	GAP_NONE,
	GAP_NO_CODE,   /* branches are missing, but exceptions are not */
	GAP_PAUSED,    /* tracing was off: by a filter, or as the thread did not run */
	GAP_OVERFLOW,  /* the trace unit could not keep up, or discarded what it held */
	GAP_TRUNCATED, /* the buffer was full, or was overwritten */
	GAP_DAMAGED,   /* the bytes are not trace, or do not fit the code */
	GAP_CAUSES,
};

enum instruction_set {
	ISA_A64,
	ISA_A32,
	ISA_T32
};

/* Exceptions may have been entered or left unseen, so none pairs across it. */
static inline bool loses_trace(enum gap_cause cause)
{
	return cause > GAP_NO_CODE;
}

/* Such as "data-fault". */
const char *exception_name(enum exception_kind kind);

/* Such as "overflow", and a phrase for it. */
const char *gap_name(enum gap_cause cause);
const char *gap_text(enum gap_cause cause);

/* What a branch, an instruction or a gap carries beside its addresses. */
struct flow_facts {
	uint8_t exception; /* the `enum exception_kind` that the branch enters */
	bool is_exception_return;
	uint8_t gap;	      /* an `enum gap_cause` */
	uint8_t isa;	      /* an `enum instruction_set`, of the source */
	uint8_t level;	      /* the exception level of the source, 0 to 3 */
	uint8_t target_level; /* of a branch whose target is known */
	uint8_t code_size;    /* 0 if the instruction was not wanted, or could not be read */
	uint8_t code[4];      /* of the instruction at the source, in memory order */
};
