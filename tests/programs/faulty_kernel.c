/*
 * usage: FAULT=NAME LD_PRELOAD=faulty_kernel COMMAND
 *
 * Simulates a kernel that misbehaves, by changing what perf_event_open is asked for.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORMAT_LOST (1U << 4)

static bool is(const char *fault)
{
	return strcmp(getenv("FAULT") ?: "", fault) == 0;
}

static void spoil_wakeups(struct perf_event_attr *attr)
{
	if (is("early_wakeup"))
		attr->wakeup_events--;
	if (is("late_wakeup"))
		attr->wakeup_events++;
	if (is("no_watermark"))
		attr->wakeup_watermark = 0;
	if (is("no_switches"))
		attr->context_switch = 0;
}

static void spoil_counts(struct perf_event_attr *attr)
{
	if (is("wrong_data"))
		attr->sig_data++;
	if (is("no_inheritance"))
		attr->inherit = attr->inherit_thread = 0;
	if (is("survives_exec"))
		attr->remove_on_exec = 0;
	if (is("half_the_samples"))
		attr->sample_period *= 2;
	if (is("wrong_watchpoint"))
		attr->bp_addr += 1 << 20;
	if (attr->type == PERF_TYPE_HARDWARE && (is("idle_pmu") || is("working_pmu"))) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = is("idle_pmu") ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_TASK_CLOCK;
	}
}

/* These strike only the events that have a watermark. */
static void spoil_process(void)
{
	while (is("hang"))
		pause();
	if (is("stray_signal"))
		raise(SIGUSR1);
	if (is("seccomp_kill"))
		raise(SIGSYS);
}

long syscall(long sysno, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list args;

	va_start(args, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if (sysno == SYS_perf_event_open) {
		struct perf_event_attr *attr = (void *)words[0];

		if (is("linux_5_10") && (attr->remove_on_exec || attr->read_format & FORMAT_LOST)) {
			errno = EINVAL;
			return -1;
		}
		if (attr->watermark)
			spoil_process();
		spoil_wakeups(attr);
		spoil_counts(attr);
	}
	return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
