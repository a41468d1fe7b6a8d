/*
 * A check is a function here and a row in checks.c. It has a process to itself, and so may change
 * signals and limits. If it returns an error, what it tests is unavailable, for that reason.
 */
#pragma once

#include "kernel/diagnose.h"

enum check_status {
	CHECK_OK,
	CHECK_FAILED,	   /* the kernel has the facility, and misbehaves */
	CHECK_UNAVAILABLE, /* for want of hardware, a kernel feature or permission */
};

struct finding {
	enum check_status status;
	char detail[1020]; /* what was seen, and on a second line any cure */
};

typedef struct sonde_error *check_function(struct finding *finding);

struct check {
	const char *name;
	check_function *run;
	bool goes_first; /* it takes something that the others need, and so has a head start */
};

extern const struct check checks[];
extern const size_t check_count;

check_function check_perf_event, check_kernel_profiling, check_whole_cpus, check_hardware_counters,
	check_tracepoints, check_breakpoints, check_kernel_symbols, check_locked_memory,
	check_lost_counts, check_wakeup_events, check_watermark_signal, check_sigtrap_threads,
	check_remove_on_exec, check_page_fault_loop, check_pebs_wakeup, check_ibs, check_spe,
	check_abort_entry_exit;

/* Fills in the finding. Returns NULL, so that a check can end with it. */
PRINTF_LIKE(3)
struct sonde_error *conclude(struct finding *finding, enum check_status status, const char *format,
			     ...);

static inline enum check_status ok_if(bool behaved)
{
	return behaved ? CHECK_OK : CHECK_FAILED;
}
