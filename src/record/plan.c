#include "record/plan.h"

#include "abi/sample.h"

enum {
	DEFAULT_FREQUENCY = 999, /* out of step with anything that runs each millisecond */
};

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
	uint64_t wanted = options->frequency ?: DEFAULT_FREQUENCY;
	uint64_t highest = (uint64_t)perf_sysctl("max_sample_rate", 100000);

	if (wanted > highest && wanted != HIGHEST_FREQUENCY)
		options->notify("sampling at %llu Hz, which is all that "
				"kernel.perf_event_max_sample_rate allows",
				(unsigned long long)highest);
	return MIN(wanted, highest);
}

static void set_rate(struct perf_event_attr *attr, const struct record_options *options,
		     uint64_t frequency)
{
	bool wants_each = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;

	if (!attr->sample_period) { /* else a term has set it */
		attr->freq = !options->period && (options->frequency || !wants_each);
		attr->sample_period = attr->freq ? frequency : MAX(options->period, 1);
	}
	/* Asked for their period, software events ignore a fixed one and sample every time. */
	if (attr->freq || attr->sample_period == 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_stacks(struct perf_event_attr *attr, enum stack_mode mode, const struct arch *arch)
{
	if (mode == STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (mode == STACKS_FRAME_POINTER || !arch) {
		attr->sample_max_stack = (uint16_t)MIN(perf_sysctl("max_stack", 0), UINT16_MAX);
		return;
	}
	attr->exclude_callchain_user = 1;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = arch->sampled_registers;
}

static struct sonde_error *limit_to_user_mode(struct event *event, bool *limited)
{
	if (event->chose_privilege || event_needs_kernel(event))
		return NULL;
	*limited = true;
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	return event_rename_user_only(event);
}

/* With :S, only a group's leader samples, and it reads the others. */
static void set_counter_reading(struct sonde_events *events, struct event *event)
{
	struct event *leader = &events->list.items[event->leader];

	if (event == leader || !(leader->attr.sample_type & PERF_SAMPLE_READ))
		return;
	leader->attr.read_format |= PERF_FORMAT_GROUP;
	event->attr.read_format |= PERF_FORMAT_GROUP;
	event->attr.sample_period = 0;
	event->attr.freq = 0;
}

struct sonde_error *plan_cpus(const struct record_options *options, struct cpus *online,
			      struct cpus *sampled)
{
	TRY(cpus_online(online));
	*sampled = *online;
	if (options->cpu_list)
		TRY(cpus_parse(options->cpu_list, sampled));
	cpus_each(cpu, sampled)
		if (!cpus_has(online, cpu))
			return error_new(ENODEV, "CPU %d is offline, or does not exist", cpu);
	cpus_each(cpu, sampled)
		vec_each(event, &options->events->list)
			if (event_counts_on(event, cpu))
				return NULL;
	return error_new(ENODEV, "none of the events can count on the chosen CPUs");
}

/* These are the same for all events, so that all records have the same trailer. */
static uint64_t common_fields(const struct record_options *options)
{
	uint64_t fields =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	if (targets_cpus(options) || options->cpu_list || options->sample_cpu)
		fields |= PERF_SAMPLE_CPU;
	if (options->data_addresses)
		fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	vec_each(event, &options->events->list)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			fields |= PERF_SAMPLE_CPU;
	return fields;
}

struct sonde_error *plan_events(const struct record_options *options,
				const struct abilities *abilities, const struct arch *arch,
				bool *kernel_denied)
{
	struct sonde_events *events = options->events;

	if (!events->list.count)
		TRY(add_default_event(options));
	if (options->stack_mode == STACKS_UNWOUND && !arch)
		options->notify("stacks cannot be unwound on this architecture, so the kernel "
				"follows frame pointers");

	uint64_t frequency = allowed_frequency(options);
	uint64_t fields = common_fields(options);

	vec_each(event, &events->list) {
		struct perf_event_attr *attr = &event->attr;

		if (!abilities->kernel_mode)
			TRY(limit_to_user_mode(event, kernel_denied));
		attr->sample_type |=
			fields | (attr->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0);
		attr->sample_id_all = 1;
		attr->read_format |= PERF_FORMAT_ID | (abilities->lost_counts ? FORMAT_LOST : 0);
		attr->use_clockid = options->has_clock;
		attr->clockid = options->clock;
		set_rate(attr, options, frequency);
		set_stacks(attr, options->stack_mode, arch);
		set_counter_reading(events, event);
	}
	return NULL;
}
