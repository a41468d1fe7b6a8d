/* From a sampler's options to the attrs that the kernel is given. */
#include "kernel/pmu_etm.h"
#include "kernel/pmu_rules.h"
#include "kernel/sampler.h"

enum {
	DEFAULT_RING_SIZE = KiB(256),
	KNOWN_FLAGS = 2 * SONDE_TRACK_SWITCHES - 1,
};

static struct sonde_error *round_to_pages(size_t *size)
{
	size_t rounded = (size_t)getpagesize();

	if (*size > MiB(1024))
		return error_new(EINVAL, "a ring or an AUX area can have at most 1 GiB");
	while (rounded < *size)
		rounded *= 2;
	*size = *size ? rounded : 0;
	return NULL;
}

static bool is_our_thread(int64_t tid)
{
	return tid == (pid_t)tid && tgkill(getpid(), (pid_t)tid, 0) == 0;
}

/* Why the options cannot work on any kernel, or NULL. */
static const char *find_conflict(const struct sonde_sampler_options *options)
{
	uint64_t flags = options->flags;
	bool has_threshold = options->wakeup_samples > 1 || options->wakeup_bytes ||
			     options->wakeup_aux_bytes || options->max_latency_ns;

	if (flags & ~(uint64_t)KNOWN_FLAGS || options->delivery > SONDE_BY_TRAP)
		return "a flag or a way of delivery is unknown to this libsonde";
	if (options->period && options->frequency)
		return "period and frequency both set the rate";
	if (flags & SONDE_RING_PER_THREAD && (flags & SONDE_INHERIT || options->cpus))
		return "a thread's own ring cannot be inherited, nor limited to some CPUs";
	if (options->wakeup_bytes > options->ring_size / 2 ||
	    options->wakeup_aux_bytes > options->aux_size / 2)
		return "a watermark above half of its ring would wake too late to prevent loss";
	if (flags & SONDE_OVERWRITE &&
	    (options->wakeup_samples || options->stop_after || options->aux_size))
		return "overwritten samples wake nobody, and have no AUX area";
	if (options->aux_size && (options->wakeup_samples || options->stop_after) &&
	    options->wakeup_bytes)
		return "a ring with an AUX area can count samples or bytes, but not both";
	if (options->delivery == SONDE_BY_TRAP && has_threshold)
		return "a trap comes at every overflow; only the period spaces traps out";
	if (options->delivery == SONDE_BY_TRAP &&
	    flags & (SONDE_ENABLE_ON_EXEC | SONDE_TRACK_ON_EXEC))
		return "an exec removes events that trap, so it cannot enable them";
	if (options->signal < 0 || options->signal > SIGRTMAX)
		return "there is no such signal";
	if (options->signal_thread && !is_our_thread(options->signal_thread))
		return "signal_thread is no thread of this process";
	return NULL;
}

static struct sonde_error *settle_options(struct sonde_sampler_options *options)
{
	options->ring_size =
		options->ring_size ?: MAX(DEFAULT_RING_SIZE, 2 * (size_t)options->wakeup_bytes);
	TRY(round_to_pages(&options->ring_size));
	TRY(round_to_pages(&options->aux_size));

	const char *conflict = find_conflict(options);

	if (conflict)
		return error_new(EINVAL, "%s", conflict);
	if (options->flags & SONDE_INHERIT)
		options->flags |= SONDE_TRACK_TASKS;
	if (options->flags & SONDE_ENABLE_ON_EXEC)
		options->flags |= SONDE_TRACK_ON_EXEC;
	options->sample_type =
		options->sample_type ?: PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	options->wakeup_aux_bytes = options->wakeup_aux_bytes ?: options->aux_size / 2;
	options->signal = options->signal ?: SIGIO;
	return NULL;
}

static struct sonde_error *choose_cpus(struct sonde_sampler *sampler)
{
	TRY(cpus_online(&sampler->online_cpus));
	sampler->sampled_cpus = sampler->online_cpus;
	if (sampler->options.cpus)
		TRY(cpus_choose(TAKE(sampler->options.cpus), &sampler->sampled_cpus));
	cpus_each(cpu, &sampler->sampled_cpus)
		vec_each(event, &sampler->set.events.list)
			if (event_counts_on(event, cpu))
				return NULL;
	return error_new(ENODEV, "none of the events can count on the chosen CPUs");
}

void events_set_rates(struct sonde_events *events, uint64_t period, uint64_t frequency)
{
	uint64_t usual =
		MIN(DEFAULT_FREQUENCY, (uint64_t)perf_sysctl("max_sample_rate", DEFAULT_FREQUENCY));

	vec_each(event, &events->list) {
		struct perf_event_attr *attr = &event->attr;
		struct event *leader = &events->list.items[event->leader];

		if (event != leader && leader->attr.sample_type & PERF_SAMPLE_READ) {
			/* With :S, only a group's leader samples, and it reads the others. */
			leader->attr.read_format |= PERF_FORMAT_GROUP;
			attr->read_format |= PERF_FORMAT_GROUP;
			attr->sample_period = attr->freq = 0;
			event->only_counts = true;
		} else if (!attr->sample_period && !event->only_counts) {
			attr->freq = !period && (frequency || !event_is_probe(event));
			attr->sample_period = attr->freq ? frequency ?: usual : MAX(period, 1);
		}
	}
}

/* The fields of the trailer must be the same for all events, and tell whose each record is. */
static uint64_t common_fields(const struct sonde_sampler *sampler)
{
	uint64_t flags = sampler->options.flags, fields = 0;

	vec_each(event, &sampler->set.events.list)
		fields |= event->attr.sample_type & TRAILER_FIELDS;
	if (sampler->set.events.list.count > 1)
		fields |= PERF_SAMPLE_IDENTIFIER;
	if (flags & SONDE_INHERIT)
		fields |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID;
	if (flags & SONDE_ORDERED)
		fields |= PERF_SAMPLE_TIME;
	return fields;
}

uint32_t byte_mark(const struct sonde_sampler_options *options)
{
	return options->wakeup_bytes ?: (uint32_t)(options->ring_size / 2);
}

/* The kernel takes the count of samples from the event that writes, and bytes from the owner. */
static void set_wakeups(struct perf_event_attr *attr, const struct sonde_sampler_options *options)
{
	attr->wakeup_events = options->stop_after ? 1 : options->wakeup_samples;
	attr->watermark = options->aux_size && !attr->wakeup_events;
	if (attr->watermark)
		attr->wakeup_watermark = byte_mark(options);
	attr->aux_watermark = (uint32_t)options->wakeup_aux_bytes;
}

static void set_inheritance(struct perf_event_attr *attr,
			    const struct sonde_sampler_options *options)
{
	bool traps = options->delivery == SONDE_BY_TRAP;

	attr->inherit = (options->flags & SONDE_INHERIT) != 0;
	attr->inherit_thread = traps && attr->inherit;
	attr->remove_on_exec = traps;
}

static void complete_attr(const struct sonde_sampler *sampler, struct perf_event_attr *attr,
			  uint64_t fields)
{
	const struct sonde_sampler_options *options = &sampler->options;
	const struct perf_event_attr *first = &sampler->set.events.list.items->attr;

	attr->sample_type |= fields;
	/* Asked for their period, software events ignore a fixed one and sample every time. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	else if (attr->sample_period > 1)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr->sample_id_all = 1;
	attr->read_format |= PERF_FORMAT_ID | (sampler->abilities.lost_counts ? FORMAT_LOST : 0);
	attr->exclude_callchain_kernel |= attr->exclude_kernel;
	attr->use_clockid = first->use_clockid;
	attr->clockid = first->clockid;
	attr->write_backward = (options->flags & SONDE_OVERWRITE) != 0;
	attr->sigtrap = options->delivery == SONDE_BY_TRAP;
	attr->sig_data = options->trap_data;
	set_inheritance(attr, options);
	set_wakeups(attr, options);
}

/* One event on each CPU tells of its switches: the first, unless the CPUs are of several kinds. */
static void track_switches(struct sonde_events *events, bool wanted)
{
	vec_each(event, &events->list) {
		event->attr.context_switch = wanted;
		for (const struct event *earlier = events->list.items; wanted && earlier < event;
		     earlier++)
			if (earlier->attr.context_switch && events_share_cpus(earlier, event)) {
				event->attr.context_switch = 0;
				break;
			}
	}
}

/* Events can share a ring only if they share a clock. */
static struct perf_event_attr companion_attr(const struct sonde_sampler *sampler)
{
	const struct perf_event_attr *first = &sampler->set.events.list.items->attr;
	struct perf_event_attr attr = dummy_attr();

	attr.use_clockid = first->use_clockid;
	attr.clockid = first->clockid;
	return attr;
}

struct perf_event_attr ring_owner_attr(const struct sonde_sampler *sampler, bool is_backward)
{
	struct perf_event_attr attr = companion_attr(sampler);

	attr.watermark = 1;
	attr.wakeup_watermark = byte_mark(&sampler->options);
	attr.write_backward = is_backward;
	return attr;
}

static struct perf_event_attr tracker_attr(const struct sonde_sampler *sampler, uint64_t fields)
{
	uint64_t flags = sampler->options.flags;
	struct perf_event_attr attr = companion_attr(sampler);

	attr.sample_type = fields & TRAILER_FIELDS;
	attr.sample_id_all = 1;
	attr.read_format = sampler->abilities.lost_counts ? FORMAT_LOST : 0;
	attr.comm = attr.comm_exec = attr.task = (flags & SONDE_TRACK_TASKS) != 0;
	attr.mmap = (flags & SONDE_TRACK_CODE) != 0;
	attr.mmap_data = (flags & SONDE_TRACK_DATA) != 0;
	attr.mmap2 = attr.mmap || attr.mmap_data;
	attr.build_id = attr.mmap2 && sampler->abilities.build_ids;
	attr.ksymbol = attr.mmap && attr.build_id && sampler->abilities.kernel_mode;
	attr.disabled = attr.enable_on_exec = (flags & SONDE_TRACK_ON_EXEC) != 0;
	set_inheritance(&attr, &sampler->options);
	if (attr.inherit && sampler->abilities.inherited_read)
		attr.sample_type |= PERF_SAMPLE_READ; /* fork_guard.h says why */
	return attr;
}

struct sonde_error *sampler_plan(struct sonde_sampler *sampler)
{
	struct sonde_sampler_options *options = &sampler->options;
	struct sonde_events *events = &sampler->set.events;

	TRY(rules_find_units(events));
	if (events_tracer(events) && !options->aux_size)
		options->aux_size = SMALL_AUX_SIZE;
	TRY(settle_options(options));
	TRY(probe_abilities(events, false, &sampler->abilities));
	TRY(choose_cpus(sampler));
	if (!sampler->abilities.kernel_mode)
		TRY(event_set_limit_to_user_mode(&sampler->set));
	events_set_rates(events, options->period, options->frequency);
	vec_each(event, &events->list)
		event->attr.sample_type |= options->sample_type;
	TRY(rules_apply(events));
	if (events_use(events, UNIT_ETM)) /* then it is the first */
		TRY(etm_fit(events->list.items, &sampler->sampled_cpus,
			    !(options->flags & SONDE_RING_PER_THREAD)));
	track_switches(events, options->flags & SONDE_TRACK_SWITCHES);

	uint64_t fields = common_fields(sampler);

	vec_each(event, &events->list)
		complete_attr(sampler, &event->attr, fields);
	/* With several events, or a count to keep, each sample needs a look of its own. */
	if (events->list.count == 1 && !options->stop_after)
		sampler->word_map = word_map_of(&events->list.items->attr);
	sampler->set.enable_on_exec = options->flags & SONDE_ENABLE_ON_EXEC;
	sampler->tracker_attr = tracker_attr(sampler, fields);
	return NULL;
}
