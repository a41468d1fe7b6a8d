#include "doctor/check.h"

#include <stdarg.h>
#include <stdio.h>

const struct check checks[] = {
	{ "perf_event", check_perf_event },
	{ "kernel_profiling", check_kernel_profiling },
	{ "whole_cpus", check_whole_cpus },
	{ "hardware_counters", check_hardware_counters },
	{ "tracepoints", check_tracepoints },
	{ "breakpoints", check_breakpoints },
	{ "kernel_symbols", check_kernel_symbols },
	{ "locked_memory", check_locked_memory, .goes_first = true },
	{ "lost_counts", check_lost_counts },
	{ "wakeup_events", check_wakeup_events },
	{ "watermark_signal", check_watermark_signal },
	{ "sigtrap_threads", check_sigtrap_threads },
	{ "remove_on_exec", check_remove_on_exec },
	{ "page_fault_loop", check_page_fault_loop },
	{ "pebs_wakeup", check_pebs_wakeup },
	{ "ibs", check_ibs },
	{ "spe", check_spe },
	{ "abort_entry_exit", check_abort_entry_exit },
};

const size_t check_count = ARRAY_SIZE(checks);

struct sonde_error *conclude(struct finding *finding, enum check_status status, const char *format,
			     ...)
{
	va_list args;

	finding->status = status;
	va_start(args, format);
	vsnprintf(finding->detail, sizeof finding->detail, format, args);
	va_end(args);
	return NULL;
}
