#include "cli/record_options.h"

#include <getopt.h>

#include "cli/cli.h"
#include "cli/record_branches.h"
#include "cli/record_values.h"
#include "cli/target_options.h"
#include "record/event_filters.h"
#include "record/event_resolver.h"

enum {
	OPTION_MEM_INFO = OPTION_PHYS_DATA + 1,
	OPTION_DATA_PAGE_SIZE,
	OPTION_CODE_PAGE_SIZE,
	OPTION_DURATION,
	OPTION_NO_COMPRESS,
	OPTION_SAMPLE_CPU,
	OPTION_USER_REGS,
	OPTION_SWITCH_EVENTS,
	OPTION_CONTROL,
	OPTION_WAKEUP_EVENTS,
	OPTION_WATERMARK,
	OPTION_MAX_LATENCY,
	OPTION_OVERWRITE,
	OPTION_FILTER,
	OPTION_PER_THREAD,
	OPTION_KCORE,
	OPTION_OFF_CPU,
	OPTION_SWITCH_OUTPUT,
	OPTION_SWITCH_MAX_FILES,
};

const struct option_spec record_option_specs[] = {
	{ 'e', "event", "LIST", "what to sample (default: cycles, or else cpu-clock)" },
	{ OPTION_FILTER, "filter", "FILTER",
	  "for the -e before it: 'len > 64', or for a trace 'filter main @ ./a.out'" },
	{ 'F', "freq", "HZ", "samples a second, or max (default: 999)" },
	{ 'c', "count", "N", "sample every Nth event instead" },
	{ 'g', NULL, NULL, "record whole stacks, as is the default" },
	{ OPTION_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (default), fp, lbr or none" },
	{ OPTION_OFF_CPU, "off-cpu", NULL, "record blocked and preempted time too" },
	{ 'd', "data", NULL, "record data addresses" },
	{ OPTION_MEM_INFO, "sample-mem-info", NULL, "record data sources, even without -d" },
	{ 'W', "weight", NULL, "record latencies" },
	{ OPTION_PHYS_DATA, "phys-data", NULL, "record the physical addresses of data" },
	{ OPTION_DATA_PAGE_SIZE, "data-page-size", NULL, "record the size of the data's page" },
	{ OPTION_CODE_PAGE_SIZE, "code-page-size", NULL, "record the size of the code's page" },
	{ 'R', "raw-samples", NULL, "record the PMU's raw data, such as IBS's registers" },
	{ 'b', "branch-any", NULL, "record the last branches taken" },
	{ 'j', "branch-filter", "LIST",
	  "record the last branches of some kinds, such as any_call,u" },
	{ OPTION_ALL_USER, "all-user", NULL, "sample only user mode" },
	{ OPTION_ALL_KERNEL, "all-kernel", NULL, "sample only the kernel" },
	{ OPTION_SAMPLE_CPU, "sample-cpu", NULL, "record each sample's CPU" },
	{ OPTION_USER_REGS, "user-regs", "[=LIST]",
	  "record user registers: all, or such as ip,sp" },
	{ 'I', "intr-regs", "[=LIST]", "likewise, those at the sample, be it in the kernel" },
	{ OPTION_SWITCH_EVENTS, "switch-events", NULL, "record context switches" },
	{ 'k', "clockid", "CLOCK", "take times from this clock, such as monotonic" },
	{ 'p', "pid", "LIST", "record these running processes" },
	{ 't', "tid", "LIST", "record these running threads; implies --no-inherit" },
	{ 'a', "all-cpus", NULL, "record everything, on every CPU" },
	{ 'C', "cpu", "LIST", "record everything on these CPUs, such as 0-3,8" },
	{ 'G', "cgroup", "LIST", "record everything in a cgroup, or in one for each event" },
	{ 'i', "no-inherit", NULL, "do not follow new threads and processes" },
	{ OPTION_PER_THREAD, "per-thread", NULL,
	  "give each thread a ring, not each CPU; implies --no-inherit" },
	{ 'D', "delay", "MS", "wait before sampling (-1: for --control); or ranges: 10-20,30-40" },
	{ OPTION_CONTROL, "control", "CHANNEL",
	  "take enable, disable, snapshot and stop from fd:N[,ACK] or fifo:PATH[,ACK]" },
	{ OPTION_DURATION, "duration", "TIME",
	  "stop after 10 (seconds), 500ms or 2m, and end COMMAND" },
	{ 'o', "output", "FILE", "where to write; - is standard output (default: perf.data)" },
	{ OPTION_SWITCH_OUTPUT, "switch-output", "[=WHEN]",
	  "start a new file after 10m, after 100M, or on SIGUSR2 (signal)" },
	{ OPTION_SWITCH_MAX_FILES, "switch-max-files", "N", "keep only the last N of those files" },
	{ OPTION_KCORE, "kcore", NULL, "write a folder that also has the running kernel's code" },
	{ 'z', "compression-level", "[=N]", "zstd's level, from 1 to 22 (default: 1)" },
	{ OPTION_NO_COMPRESS, "no-compress", NULL, "write the records as they are" },
	{ 'm', "mmap-pages", "SIZE[,AUX]",
	  "each CPU's ring and AUX area, in pages or as 512K or 4M" },
	{ OPTION_WAKEUP_EVENTS, "wakeup-events", "N", "empty a ring at every Nth sample" },
	{ OPTION_WATERMARK, "watermark", "BYTES",
	  "empty a ring each time that it gets so many bytes" },
	{ OPTION_MAX_LATENCY, "max-latency", "TIME",
	  "leave no record in a ring longer: 10 (ms), 500us or 2s" },
	{ OPTION_OVERWRITE, "overwrite", NULL,
	  "keep only the last samples before the end, or before a SIGUSR2" },
	{ 'S', "snapshot", "[=[e][SIZE]]",
	  "keep only the last trace before a SIGUSR2; with e, before the end too" },
	{ 'v', "verbose", NULL, "print each event's attr, and the mode of PEBS" },
	{ 'q', "quiet", NULL, "print nothing but errors" },
	/* perf's options for what we do in any case. */
	{ 'N', "no-buildid-cache", NULL, NULL },
	{ 'T', "timestamp", NULL, NULL },
	{ 0 },
};

static uint64_t fields_of(int id)
{
	switch (id) {
	case 'R':
		return PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	case OPTION_MEM_INFO:
		return PERF_SAMPLE_DATA_SRC;
	case OPTION_PHYS_DATA:
		return PERF_SAMPLE_PHYS_ADDR;
	case OPTION_DATA_PAGE_SIZE:
		return PERF_SAMPLE_DATA_PAGE_SIZE;
	case OPTION_CODE_PAGE_SIZE:
		return PERF_SAMPLE_CODE_PAGE_SIZE;
	default:
		return 0;
	}
}

static void apply_switch(struct record_settings *settings, int id)
{
	struct record_options *options = &settings->options;

	settings->quiet |= id == 'q';
	settings->verbose |= id == 'v';
	options->fields |= fields_of(id);
	options->branches |= id == 'b' ? PERF_SAMPLE_BRANCH_ANY : 0;
	options->weights |= id == 'W';
	options->only_user |= id == OPTION_ALL_USER;
	options->only_kernel |= id == OPTION_ALL_KERNEL;
	options->data_addresses |= id == 'd';
	options->no_inherit |= id == 'i';
	options->sample_cpu |= id == OPTION_SAMPLE_CPU;
	options->switch_events |= id == OPTION_SWITCH_EVENTS;
	options->per_thread |= id == OPTION_PER_THREAD;
	options->off_cpu |= id == OPTION_OFF_CPU;
	options->kcore |= id == OPTION_KCORE;
	options->overwrite |= id == OPTION_OVERWRITE;
	if (id == OPTION_NO_COMPRESS)
		options->compression_level = 0;
	/* As in perf, it does not undo a --call-graph fp before it. */
	if (id == 'g' && options->stack_mode == STACKS_NONE)
		options->stack_mode = STACKS_UNWOUND;
}

struct sonde_error *record_option_apply(void *context, int id, const char *value)
{
	struct record_settings *settings = context;
	struct record_options *options = &settings->options;
	uint64_t number;

	switch (id) {
	case 'e':
		settings->last_events = sonde_events_count(options->events);
		return sonde_events_add(options->events, value);
	case OPTION_FILTER:
		return events_add_filter(options->events, settings->last_events, value);
	case 'S':
		return parse_snapshot(value ?: "", options);
	case 'F':
		return parse_frequency(value, &options->frequency);
	case 'c':
		return parse_number(value, 1, INT64_MAX, &options->period);
	case OPTION_CALL_GRAPH:
		return parse_call_graph(value, options);
	case 'k':
		options->has_clock = true;
		return parse_clock(value, &options->clock);
	case 'D':
		return parse_delay(value, options);
	case OPTION_CONTROL:
		options->control = value;
		return NULL;
	case OPTION_USER_REGS:
		return parse_registers(value, &options->user_registers);
	case 'I':
		return parse_registers(value, &options->interrupt_registers);
	case 'j':
		return parse_branch_filter(value, &options->branches);
	case OPTION_WAKEUP_EVENTS:
		TRY(parse_number(value, 1, INT32_MAX, &number));
		options->wakeup_samples = (uint32_t)number;
		return NULL;
	case OPTION_WATERMARK:
		return parse_watermark(value, &options->wakeup_bytes);
	case OPTION_MAX_LATENCY:
		return parse_latency(value, &options->max_latency);
	case OPTION_DURATION:
		return parse_duration(value, &options->duration);
	case 'o':
		options->output = value;
		return NULL;
	case OPTION_SWITCH_OUTPUT:
		return parse_switch_output(value ?: "signal", options);
	case OPTION_SWITCH_MAX_FILES:
		TRY(parse_number(value, 0, INT32_MAX, &number));
		options->most_files = number;
		return NULL;
	case 'z':
		options->chose_compression = true;
		return parse_compression(value, &options->compression_level);
	case 'm':
		return parse_ring_sizes(value, options);
	default:
		apply_switch(settings, id);
		return target_option_apply(&options->targets, id, value);
	}
}

static struct sonde_error *check_agreement(const struct record_options *options)
{
	if (options->frequency && options->period)
		return error_new(EINVAL, "-F and -c both set the rate; give one of them");
	if (options->only_user && options->only_kernel)
		return error_new(EINVAL,
				 "--all-user and --all-kernel leave nothing; give one of them");
	if (options->lbr_stacks && options->branches)
		return error_new(EINVAL, "the LBR holds either a call stack or the last branches; "
					 "give --call-graph lbr, or -b and -j");
	if (options->starts_disabled && !options->control)
		return error_new(
			EINVAL,
			"-D -1 leaves sampling off until --control enables it; give that too");
	if (options->overwrite && (options->wakeup_samples || options->wakeup_bytes))
		return error_new(EINVAL, "with --overwrite, samples wake nobody: drop "
					 "--wakeup-events and --watermark");
	if (options->ring_size && options->wakeup_bytes > options->ring_size / 2)
		return error_new(EINVAL,
				 "--watermark must be at most half of the ring that -m gives");
	if (options->targets.all_cpus && targets_tasks(&options->targets))
		return error_new(EINVAL, "-a records every task; give either it, or -p and -t");
	if (options->targets.cgroups.count && targets_tasks(&options->targets))
		return error_new(EINVAL, "-G records a whole cgroup; give either it, or -p and -t");
	if (options->most_files && !switches_output(options))
		return error_new(
			EINVAL,
			"--switch-max-files counts the files of --switch-output; give that too");
	if (options->per_thread && (targets_cpus(&options->targets) || options->targets.cpu_list))
		return error_new(EINVAL, "--per-thread needs a command, -p or -t, and no -a or -C");
	if (options->duration && options->toggles.count &&
	    options->toggles.items[0] >= options->duration)
		return error_new(EINVAL,
				 "--duration counts from the start, so it ends before -D is over");
	return NULL;
}

struct sonde_error *record_settings_init(struct record_settings *settings, char **argv)
{
	*settings = (struct record_settings){ {
		.stack_mode = STACKS_UNWOUND,
		.output = "perf.data",
		.compression_level = DEFAULT_COMPRESSION,
		.command_line = argv,
	} };
	return events_new_with_resolvers(&settings->options.events);
}

static void say_nothing(const char *format, ...)
{
	(void)format;
}

bool record_settings_read(const struct command_spec *command, int argc, char **argv,
			  struct record_settings *settings, int *status)
{
	struct record_options *options = &settings->options;

	if (!options_read(command, argc, argv, settings, status))
		return false;
	options->notify = settings->quiet ? say_nothing : say;
	options->targets.command = optind < argc ? argv + optind : NULL;
	*status = say_error(check_agreement(options), EXIT_USAGE);
	return !*status;
}

void record_settings_free(struct record_settings *settings)
{
	sonde_events_free(settings->options.events);
	targets_free(&settings->options.targets);
	vec_free(&settings->options.toggles);
}

void record_specs_merge(const struct option_spec *own,
			struct option_spec specs[MOST_RECORD_OPTIONS])
{
	for (const struct option_spec *ours = own; ours->id; ours++)
		*specs++ = *ours;
	for (const struct option_spec *spec = record_option_specs; spec->id; spec++) {
		bool is_replaced = false, loses_letter = false;

		for (const struct option_spec *ours = own; ours->id; ours++) {
			is_replaced |= spec->name && equal(ours->name ?: "", spec->name);
			loses_letter |= ours->id == spec->id;
		}
		if (is_replaced || (loses_letter && !spec->name))
			continue;
		*specs = *spec;
		specs++->id += loses_letter ? LOST_LETTER : 0;
	}
}
