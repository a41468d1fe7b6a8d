#include "record/plan.h"

#include "kernel/sampler.h"

static struct sonde_error *add_default_event(const struct record_options *options)
{
	struct sonde_events *cycles;

	TRY(sonde_events_new(&cycles));

	struct sonde_error *error = sonde_events_add(cycles, "cycles");
	bool has_cycles = !error && probe_sampling(cycles);

	sonde_error_free(error);
	sonde_events_free(cycles);
	if (!has_cycles)
		options->notify("no hardware PMU samples cycles here, so the CPU clock is sampled");
	return sonde_events_add(options->events, has_cycles ? "cycles" : "cpu-clock");
}

static uint64_t allowed_frequency(const struct record_options *options)
{
	uint64_t wanted = options->frequency;
	uint64_t highest = (uint64_t)perf_sysctl("max_sample_rate", 100000);

	if (wanted > highest && wanted != HIGHEST_FREQUENCY)
		options->notify("sampling at %llu Hz, which is all that "
				"kernel.perf_event_max_sample_rate allows",
				(unsigned long long)highest);
	return MIN(wanted, highest);
}

static void set_stacks(struct perf_event_attr *attr, enum stack_mode mode, const struct arch *arch)
{
	if (mode == STACKS_NONE)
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

static uint64_t common_fields(const struct record_options *options)
{
	uint64_t fields =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	if (targets_cpus(options) || options->cpu_list || options->sample_cpu)
		fields |= PERF_SAMPLE_CPU;
	if (options->data_addresses)
		fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	return fields | (options->user_registers ? PERF_SAMPLE_REGS_USER : 0);
}

static uint64_t sampler_flags(const struct record_options *options)
{
	uint64_t flags = SONDE_TRACK_TASKS | SONDE_TRACK_CODE;

	/* As in perf, -t means those threads and no others. */
	if (!options->no_inherit && !targets_cpus(options) && !options->threads.count)
		flags |= SONDE_INHERIT;
	if (targets_command(options))
		flags |= starts_enabled(options) ? SONDE_ENABLE_ON_EXEC : SONDE_TRACK_ON_EXEC;
	if (options->data_addresses)
		flags |= SONDE_TRACK_DATA;
	if (options->switch_events)
		flags |= SONDE_TRACK_SWITCHES;
	return flags | (options->overwrite ? SONDE_OVERWRITE : 0);
}

struct sonde_error *plan_sampling(const struct record_options *options, const struct arch *arch,
				  struct sonde_sampler_options *settings)
{
	if (!options->events->list.count)
		TRY(add_default_event(options));
	if (options->stack_mode == STACKS_UNWOUND && !arch)
		options->notify("stacks cannot be unwound on this architecture, so the kernel "
				"follows frame pointers");
	events_set_rates(options->events, options->period, allowed_frequency(options));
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
		set_stacks(attr, options->stack_mode, arch);
	}
	*settings = (struct sonde_sampler_options){
		.size = sizeof *settings,
		.flags = sampler_flags(options),
		.sample_type = common_fields(options),
		.cpus = options->cpu_list,
		.wakeup_samples = options->wakeup_samples,
	};
	return NULL;
}
