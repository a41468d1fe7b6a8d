#include "record/ptrace/ptrace_plan.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/file.h"
#include "kernel/diagnose.h"
#include "kernel/sampler.h"
#include "record/ptrace/ptrace_cpu.h"
#include "record/ptrace/ptrace_tracer.h"

#define LONGEST_PERIOD (3600 * NS_PER_S)

enum {
	HIGHEST_RATE = 10000,
	EVENT_ID = 1,
};

/* The first option that ptrace cannot honour, or NULL. */
static const char *needs_perf_event(const struct record_options *options)
{
	const struct {
		bool is_given;
		const char *name;
	} all[] = {
		{ options->off_cpu, "--off-cpu" },
		{ options->branches, "-b or -j" },
		{ options->lbr_stacks, "--call-graph lbr" },
		{ options->data_addresses, "-d" },
		{ options->weights, "-W" },
		{ options->fields & PERF_SAMPLE_RAW, "-R" },
		{ options->fields & PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
		{ options->fields & PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
		{ options->fields & PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
		{ options->fields & PERF_SAMPLE_DATA_SRC, "--sample-mem-info" },
		{ options->user_registers, "--user-regs" },
		{ options->interrupt_registers, "-I" },
		{ options->only_user, "--all-user" },
		{ options->only_kernel, "--all-kernel" },
		{ options->switch_events, "--switch-events" },
		{ options->overwrite, "--overwrite" },
		{ options->ring_size, "-m" },
		{ options->wakeup_samples, "--wakeup-events" },
		{ options->wakeup_bytes, "--watermark" },
		{ options->kcore, "--kcore" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i].is_given)
			return all[i].name;
	return NULL;
}

/* The command is still a copy of us that waits to be released, so it is the one to try on. */
static bool may_trace(pid_t command)
{
	int status;

	if (ptrace(PTRACE_SEIZE, command, NULL, NULL))
		return false;
	ptrace(PTRACE_INTERRUPT, command, NULL, NULL);
	TEMP_FAILURE_RETRY(waitpid(command, &status, 0));
	return ptrace(PTRACE_DETACH, command, NULL, status >> 16 ? 0L : (long)WSTOPSIG(status)) ==
	       0;
}

static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof self - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* NULL if nothing is in the way. */
static struct sonde_error *find_obstacle(const struct record_options *options, pid_t command)
{
	const char *option = needs_perf_event(options);

	if (option)
		return error_new(ENOTSUP,
				 "Or drop %s, and the command is sampled by ptrace instead",
				 option);
	if (!proc_is_ours())
		return error_new(ENOENT, "Nor can ptrace stand in: it needs a /proc of this PID "
					 "namespace" CURE "mount -t proc proc /proc");
	return may_trace(command) ? NULL
				  : error_wrap(diagnose_ptrace(errno), "Nor can ptrace stand in");
}

static void set_rate(const struct record_options *options, struct perf_event_attr *attr)
{
	uint64_t frequency = options->frequency ?: DEFAULT_FREQUENCY;
	uint64_t period = MIN(options->period, LONGEST_PERIOD);

	attr->freq = !options->period;
	attr->sample_period =
		attr->freq ? MIN(frequency, HIGHEST_RATE) : MAX(period, NS_PER_S / HIGHEST_RATE);
	if (attr->sample_period != (period ?: frequency) && frequency != HIGHEST_FREQUENCY)
		options->notify("sampling at %d Hz, which is the most for ptrace", HIGHEST_RATE);
}

static void set_fields(const struct record_options *options, const struct arch *arch,
		       struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			    PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
			    (options->sample_cpu ? PERF_SAMPLE_CPU : 0) |
			    (options->stack_mode ? PERF_SAMPLE_CALLCHAIN : 0);
	attr->sample_id_all = attr->use_clockid = 1;
	attr->clockid = options->has_clock ? options->clock : CLOCK_MONOTONIC;
	attr->comm = attr->comm_exec = attr->task = attr->mmap = attr->mmap2 = attr->build_id = 1;
	attr->inherit = !options->no_inherit && !options->per_thread;
	attr->exclude_callchain_kernel = 1;
	if (options->stack_mode == STACKS_FRAME_POINTER)
		attr->sample_max_stack = PTRACE_CHAIN_LIMIT;
	if (options->stack_mode != STACKS_UNWOUND)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = arch->sampled_registers;
	attr->sample_stack_user = options->stack_size ?: PTRACE_STACK_LIMIT;
}

static struct sonde_error *describe_event(const struct record_options *options,
					  const struct arch *arch, struct catalog *catalog)
{
	TRY(sonde_events_add(options->events, "cpu-clock"));

	struct event *event = options->events->list.items;

	set_rate(options, &event->attr);
	set_fields(options, arch, &event->attr);
	TRY(catalog_add(catalog, &event->attr, event->name));
	return catalog_add_id(catalog, 0, EVENT_ID);
}

struct sonde_error *plan_ptrace(const struct record_options *options, struct sonde_error *refusal,
				pid_t command, const struct arch *arch, struct catalog *catalog)
{
	AUTO_BUFFER struct buffer cause = { 0 };
	int code = sonde_error_code(refusal);

	if ((code != EACCES && code != EPERM && code != ENOSYS) || !CAN_SAMPLE_BY_PTRACE || !arch ||
	    !targets_command(&options->targets) || options->events->list.count)
		return refusal;

	struct sonde_error *obstacle = find_obstacle(options, command);
	struct sonde_error *error =
		obstacle ? error_new(code, "%s\n%s", sonde_error_message(refusal),
				     sonde_error_message(obstacle))
			 : NULL;

	put_on_one_line(&cause, sonde_error_message(refusal));
	sonde_error_free(obstacle);
	sonde_error_free(refusal);
	TRY(error);
	options->notify(
		"sampling by ptrace, which is slower%s and sees no kernel code, as sonde %s",
		CAN_MEND_CALLS ? "" : ", can interrupt system calls as a signal does,",
		buffer_text(&cause));
	return describe_event(options, arch, catalog);
}
