#include "coresight/flow.h"

const char *exception_name(enum exception_kind kind)
{
	static const char *const names[EXCEPTION_KINDS] = {
		[EXCEPTION_NONE] = "none",
		[EXCEPTION_RESET] = "reset",
		[EXCEPTION_DEBUG_HALT] = "debug-halt",
		[EXCEPTION_SYSCALL] = "syscall",
		[EXCEPTION_CALL] = "call",
		[EXCEPTION_TRAP] = "trap",
		[EXCEPTION_SYSTEM_ERROR] = "system-error",
		[EXCEPTION_INSTRUCTION_DEBUG] = "instruction-debug",
		[EXCEPTION_DATA_DEBUG] = "data-debug",
		[EXCEPTION_ALIGNMENT] = "alignment",
		[EXCEPTION_INSTRUCTION_FAULT] = "instruction-fault",
		[EXCEPTION_DATA_FAULT] = "data-fault",
		[EXCEPTION_IRQ] = "irq",
		[EXCEPTION_FIQ] = "fiq",
		[EXCEPTION_OTHER] = "other",
	};

	return names[kind];
}

static const struct {
	const char *name, *text;
} gaps[GAP_CAUSES] = {
	[GAP_NONE] = { "none", "" },
	[GAP_NO_CODE] = { "no-code", "the code could not be read" },
	[GAP_PAUSED] = { "paused", "tracing was off" },
	[GAP_OVERFLOW] = { "overflow", "trace was lost, as the trace unit overflowed" },
	[GAP_TRUNCATED] = { "truncated", "trace was lost, as the buffer was full" },
	[GAP_DAMAGED] = { "damaged", "the trace is damaged, or does not fit the code" },
};

const char *gap_name(enum gap_cause cause)
{
	return gaps[cause].name;
}

const char *gap_text(enum gap_cause cause)
{
	return gaps[cause].text;
}
