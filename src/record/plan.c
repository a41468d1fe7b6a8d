#include "record/plan.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "kernel/diagnose.h"
#include "kernel/missing.h"
#include "kernel/pmu_rules.h"
#include "kernel/sampler.h"

enum {
	USUAL_HIGHEST_FREQUENCY = 100000,
	LARGE_AUX_SIZE = MiB(4),
	LBR_CALL_STACK = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
			 PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
			 PERF_SAMPLE_BRANCH_HW_INDEX,
};

/* Root may lock any amount. Others have ulimit -l, of which half is left to the rings. */
static size_t default_aux_size(void)
{
	struct rlimit limit = { 0 };
	size_t size = LARGE_AUX_SIZE;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	while (geteuid() && size > SMALL_AUX_SIZE &&
	       2 * size * (size_t)get_nprocs() > limit.rlim_max)
		size /= 2;
	return size;
}

static bool has_only_traces(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (!event_fills_aux(event))
			return false;
	return true;
}

static struct sonde_error *plan_spe(const struct record_options *options)
{
	bool has_frequency = options->frequency && has_only_traces(options->events);

	vec_each(event, &options->events->list)
		has_frequency |= event->unit == UNIT_SPE && event->attr.freq;
	if (has_frequency)
		return error_new(EINVAL,
				 "SPE samples every Nth operation, and has no frequency" CURE
				 "give -c N, or the term period=N");
	return NULL;
}

static struct sonde_error *plan_etm(struct record_options *options, const struct event *tracer)
{
	if (tracer->attr.sample_period ||
	    ((options->frequency || options->period) && has_only_traces(options->events)))
		return error_new(EINVAL,
				 "CoreSight traces every branch, and has no rate" CURE
				 "drop it, and choose one when decoding, as in --itrace=i1000i");
	/* perf looks for the AUX records before it inflates anything. */
	if (options->chose_compression && options->compression_level)
		options->notify(
			"-z has no effect, as perf would find no trace in a compressed file");
	options->compression_level = 0;
	if (options->aux_size && options->snapshot_size > options->aux_size)
		return error_new(EINVAL,
				 "-S asks for more than the AUX area that -m gives can hold");
	if (options->snapshot_size && !options->aux_size)
		for (options->aux_size = 2 * (size_t)getpagesize();
		     options->aux_size < options->snapshot_size;)
			options->aux_size *= 2;
	return NULL;
}

static struct sonde_error *plan_trace(struct record_options *options, const struct event *tracer)
{
	bool is_spe = tracer->unit == UNIT_SPE;
	const char *unit = is_spe ? "SPE" : "CoreSight";

	TRY(is_spe ? plan_spe(options) : plan_etm(options, tracer));
	if (options->overwrite)
		return error_new(ENOTSUP, "--overwrite is not supported with %s%s", unit,
				 is_spe ? "" : CURE "use -S");
	if (options->has_clock)
		return error_new(EINVAL,
				 "%s's timestamps can be compared only with the kernel's "
				 "own clock" CURE "drop -k",
				 unit);
	options->aux_size = options->aux_size ?: default_aux_size();
	options->switch_events = true; /* they tell whose each part of the trace is */
	return NULL;
}

/* Whether the user asks for nothing that keeps a PMU from batching, as far as a clock matters. */
static bool may_batch(const struct record_options *options)
{
	if (options->stack_mode || options->off_cpu)
		return false;
	vec_each(event, &options->events->list)
		if (event->unit == UNIT_PEBS && event->attr.sample_period && !event->attr.freq)
			return true;
	return options->period;
}

/* Each of these would leave switches out, and so the ends of waits. */
static struct sonde_error *check_waits(const struct record_options *options)
{
	if (options->targets.cpu_list)
		return error_new(EINVAL, "--off-cpu must see threads on every CPU" CURE "drop -C");
	if (options->overwrite || events_tracer(options->events))
		return error_new(ENOTSUP, "--off-cpu is not supported with %s",
				 options->overwrite ? "--overwrite" : "a hardware trace");
	return NULL;
}

struct sonde_error *plan_options(struct record_options *options)
{
	TRY(rules_find_units(options->events));
	if (options->off_cpu)
		TRY(check_waits(options));
	if (options->snapshots && !events_use(options->events, UNIT_ETM))
		return error_new(ENOTSUP, "-S is supported only with -e cs_etm//" CURE
					  "--overwrite keeps the last samples of other events");
	if (events_tracer(options->events))
		return plan_trace(options, events_tracer(options->events));
	options->aux_size = 0;
	/* A known clock lets records be compared with files, but keeps a PMU from batching. */
	if (!options->has_clock && !may_batch(options)) {
		options->has_clock = true;
		options->clock = CLOCK_MONOTONIC;
	}
	return NULL;
}

struct event *first_clock(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (is_clock(&event->attr))
			return event;
	return NULL;
}

static uint64_t branch_filter(const struct record_options *options)
{
	return options->lbr_stacks ? LBR_CALL_STACK : options->branches;
}

static struct sonde_error *add_default_event(const struct record_options *options)
{
	struct sonde_events *cycles;

	TRY(sonde_events_new(&cycles));

	struct sonde_error *error = sonde_events_add(cycles, "cycles");
	bool has_cycles = !error && probe_sampling(cycles);

	sonde_error_free(error);
	sonde_events_free(cycles);
	if (!has_cycles && branch_filter(options))
		return error_new(ENOENT,
				 "branch stacks come from a hardware PMU, and there is none "
				 "here, as is usual in a virtual machine");
	if (!has_cycles)
		options->notify("no hardware PMU samples cycles here, so the CPU clock is sampled");
	return sonde_events_add(options->events, has_cycles ? "cycles" : "cpu-clock");
}

static uint64_t highest_frequency(void)
{
	return (uint64_t)perf_sysctl("max_sample_rate", USUAL_HIGHEST_FREQUENCY);
}

/* The clock's samples must each carry a period, which only those at a frequency do. */
static struct sonde_error *plan_running_time(const struct record_options *options)
{
	struct perf_event_attr *attr = &first_clock(options->events)->attr;

	if (!attr->sample_period || attr->sample_type & PERF_SAMPLE_READ)
		return error_new(EINVAL, "--off-cpu needs a clock that samples by itself" CURE
					 "drop :S, or name cpu-clock before the group");
	if (!attr->freq)
		attr->sample_freq =
			MIN(MAX(NS_PER_S / attr->sample_period, 1), highest_frequency());
	attr->freq = 1;
	attr->exclude_idle = 1;
	return NULL;
}

/* Beside other events, -c is meant for them. */
static struct sonde_error *add_clock(const struct record_options *options)
{
	bool is_extra = options->events->list.count;

	TRY(sonde_events_add(options->events, "cpu-clock"));

	struct perf_event_attr *attr = &first_clock(options->events)->attr;

	if (is_extra && options->period) {
		attr->freq = 1;
		attr->sample_freq = MIN(DEFAULT_FREQUENCY, highest_frequency());
	}
	return NULL;
}

static uint64_t allowed_frequency(const struct record_options *options)
{
	uint64_t wanted = options->frequency;
	uint64_t highest = highest_frequency();

	if (wanted > highest && wanted != HIGHEST_FREQUENCY)
		options->notify("sampling at %llu Hz, which is all that "
				"kernel.perf_event_max_sample_rate allows",
				(unsigned long long)highest);
	return MIN(wanted, highest);
}

static void set_stacks(struct perf_event_attr *attr, enum stack_mode mode, const struct arch *arch)
{
	if (mode == STACKS_NONE || attr->exclude_callchain_kernel) /* by the term call-graph=no */
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (mode == STACKS_FRAME_POINTER || !arch) {
		attr->sample_max_stack = (uint16_t)MIN(perf_sysctl("max_stack", 0), UINT16_MAX);
		return;
	}
	attr->exclude_callchain_user = 1;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user |= arch->sampled_registers;
}

/* Events that cannot have branch stacks do without, as long as one can. */
static struct sonde_error *set_branches(struct sonde_events *events, uint64_t filter)
{
	bool has_taker = false;

	vec_each(event, &events->list) {
		if (!event_is_hardware(event) || event_fills_aux(event))
			continue;
		event->attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		event->attr.branch_sample_type = filter;
		has_taker = true;
	}
	return has_taker ? NULL
			 : error_new(EINVAL, "only the CPU's own events, such as cycles, have "
					     "branch stacks");
}

static void set_modes(struct event *event, const struct record_options *options)
{
	if (!options->only_user && !options->only_kernel)
		return;
	event->chose_privilege = true;
	event->attr.exclude_kernel = options->only_user;
	event->attr.exclude_user = options->only_kernel;
}

static uint64_t common_fields(const struct record_options *options)
{
	uint64_t fields =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	if (targets_cpus(&options->targets) || options->targets.cpu_list || options->sample_cpu)
		fields |= PERF_SAMPLE_CPU;
	if (options->data_addresses)
		fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (options->weights) /* the struct came with Linux 5.12 */
		fields |= probe_sample_type(PERF_SAMPLE_WEIGHT_STRUCT) ? PERF_SAMPLE_WEIGHT_STRUCT
								       : PERF_SAMPLE_WEIGHT;
	if (options->interrupt_registers)
		fields |= PERF_SAMPLE_REGS_INTR;
	return fields | options->fields | (options->user_registers ? PERF_SAMPLE_REGS_USER : 0);
}

/* SPE's records and IBS's registers have addresses, whether or not they are asked for. */
static bool has_data_addresses(const struct record_options *options)
{
	return options->data_addresses || events_use(options->events, UNIT_SPE) ||
	       (options->fields & PERF_SAMPLE_RAW && events_use(options->events, UNIT_IBS));
}

static uint64_t sampler_flags(const struct record_options *options)
{
	uint64_t flags = SONDE_TRACK_TASKS | SONDE_TRACK_CODE;

	/* As in perf, -t means those threads and no others. */
	if (options->per_thread)
		flags |= SONDE_RING_PER_THREAD;
	else if (!options->no_inherit && !targets_cpus(&options->targets) &&
		 !options->targets.threads.count)
		flags |= SONDE_INHERIT;
	if (targets_command(&options->targets))
		flags |= starts_enabled(options) ? SONDE_ENABLE_ON_EXEC : SONDE_TRACK_ON_EXEC;
	if (has_data_addresses(options))
		flags |= SONDE_TRACK_DATA;
	if (options->switch_events)
		flags |= SONDE_TRACK_SWITCHES;
	return flags | (options->overwrite ? SONDE_OVERWRITE : 0);
}

struct sonde_error *plan_sampling(const struct record_options *options, const struct arch *arch,
				  struct sonde_sampler_options *settings)
{
	if (options->off_cpu && !first_clock(options->events))
		TRY(add_clock(options));
	if (!options->events->list.count)
		TRY(add_default_event(options));
	if (options->stack_mode == STACKS_UNWOUND && !arch)
		options->notify("stacks cannot be unwound on this architecture, so the kernel "
				"follows frame pointers");
	events_set_rates(options->events, options->period, allowed_frequency(options));
	if (options->off_cpu)
		TRY(plan_running_time(options));
	vec_each(event, &options->events->list) {
		struct perf_event_attr *attr = &event->attr;

		if (attr->type == PERF_TYPE_TRACEPOINT)
			attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
		/* Some tracepoints weigh each hit, as by the time that it stands for. */
		if (attr->sample_period == 1)
			attr->sample_type |= PERF_SAMPLE_PERIOD;
		attr->use_clockid = options->has_clock;
		attr->clockid = options->clock;
		attr->sample_regs_user = options->user_registers;
		attr->sample_regs_intr = options->interrupt_registers;
		set_modes(event, options);
		if (!event_fills_aux(event))
			set_stacks(attr, options->stack_mode, arch);
	}
	if (branch_filter(options))
		TRY(set_branches(options->events, branch_filter(options)));
	*settings = (struct sonde_sampler_options){
		.size = sizeof *settings,
		.flags = sampler_flags(options),
		.sample_type = common_fields(options),
		.cpus = options->targets.cpu_list,
		.aux_size = options->aux_size,
		.wakeup_samples = options->wakeup_samples,
	};
	return NULL;
}
