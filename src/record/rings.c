#include "record/rings.h"

#include <sys/sysinfo.h>

#include "kernel/sampler.h"

enum {
	/* A ring should ride out this long a wait for its reader to get a CPU. */
	READER_DELAY_MS = 64,
	LOWEST_PLANNED_RATE = 999, /* below it, a ring of the same size saves wakeups */
	HIGHEST_PLANNED_RATE = 1000000,
	/* Events that come in bursts need room for 256 in a row, on top of the watermark. */
	BURST_RECORDS = 512,
	FEWEST_BURST_RECORDS = 448,
	FEWEST_RECORDS = 7,

	ROOMY_RING = MiB(2),
	SMALLEST_RING = KiB(32),
	HIGHEST_WATERMARK = MiB(4), /* beyond it, fewer wakeups save nothing */
	ALL_RINGS_STEADY = MiB(64),
	ALL_RINGS_BURSTY = MiB(256),
	HISTORY_RECORDS = 512, /* for --overwrite */
	FEWEST_HISTORY_RECORDS = 16,

	SMALLEST_STACK = KiB(1),
	SAMPLE_SIZE = 256, /* without stack and chain, roughly */
	CHAIN_SIZE = KiB(1),
};

/* What one CPU is expected to produce. */
struct load {
	size_t record_size, records;
	size_t burst_records; /* that a ring must hold, whatever it costs */
};

static bool copies_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER;
}

/* Samples a second, or 0 if they come whenever the program does something. */
static uint64_t steady_rate(const struct event *event)
{
	const uint64_t cycles_per_second = 4 * NS_PER_S;
	const struct perf_event_attr *attr = &event->attr;
	bool is_counter = attr->type != PERF_TYPE_SOFTWARE && !event_is_probe(event);

	if (attr->freq)
		return attr->sample_freq;
	if (is_clock(attr) || is_counter)
		return (is_counter ? cycles_per_second : NS_PER_S) / attr->sample_period + 1;
	return 0;
}

static struct load expected_load(const struct record_options *options)
{
	struct load load = { SAMPLE_SIZE };

	vec_each(event, &options->events->list) {
		const struct perf_event_attr *attr = &event->attr;

		if (!attr->sample_period || event_fills_aux(event))
			continue;

		uint64_t rate = steady_rate(event);
		uint64_t planned = MIN(MAX(rate, LOWEST_PLANNED_RATE), HIGHEST_PLANNED_RATE);

		load.records += 1 + (rate ? planned * READER_DELAY_MS / 1000
					  : BURST_RECORDS / attr->sample_period);
		if (!rate)
			load.burst_records =
				MAX(load.burst_records, FEWEST_BURST_RECORDS / attr->sample_period);
		if (copies_stack(attr))
			load.record_size = options->stack_size ?: RECORD_MAX_SIZE;
		else if (has_stacks(attr))
			load.record_size = SAMPLE_SIZE + CHAIN_SIZE;
	}
	/* The sampler wakes early for a ring that is a quarter full. */
	load.records = MAX(load.records, 4 * (size_t)options->wakeup_samples + 1);
	if (options->overwrite) {
		load.records = MAX(load.records, HISTORY_RECORDS);
		load.burst_records = MAX(load.burst_records, FEWEST_HISTORY_RECORDS);
	}
	return load;
}

static size_t wanted_ring_size(const struct load *load, size_t ring_count)
{
	size_t allowed =
		(load->burst_records ? ALL_RINGS_BURSTY : ALL_RINGS_STEADY) / MAX(ring_count, 1);
	size_t needed = MAX(load->records - 1, 2 * FEWEST_RECORDS) * load->record_size;
	size_t size = USUAL_RING;

	while (size < needed && 2 * size <= MAX(allowed, MiB(1)))
		size *= 2;
	return size;
}

/* In a small ring, a shorter copy cuts some stacks; a full one would lose whole samples. */
static uint32_t stack_size_for(const struct load *load, size_t ring_size)
{
	size_t room = ring_size / MAX(load->burst_records, FEWEST_RECORDS);

	if (room >= RECORD_MAX_SIZE)
		return RECORD_MAX_SIZE;
	return (uint32_t)MAX((room - MIN(room, SAMPLE_SIZE)) / KiB(1) * KiB(1), SMALLEST_STACK);
}

/* Returns the size that was set, or 0 if no event copies the stack. */
static uint32_t set_stack_size(const struct record_options *options, const struct load *load,
			       size_t ring_size)
{
	uint32_t size = options->stack_size ?: stack_size_for(load, ring_size), used = 0;

	vec_each(event, &options->events->list)
		if (copies_stack(&event->attr))
			used = event->attr.sample_stack_user = size;
	return used;
}

static uint32_t watermark_for(const struct record_options *options, const struct load *load,
			      size_t ring_size)
{
	if (options->wakeup_bytes || options->wakeup_samples)
		return options->wakeup_bytes;
	return (uint32_t)MIN(ring_size / (load->burst_records ? 8 : 4), HIGHEST_WATERMARK);
}

static struct sonde_error *explain_sizes(const struct record_options *options,
					 const struct load *load, size_t wanted,
					 const struct sonde_sampler_options *settings,
					 uint32_t stack_size)
{
	size_t ring_size = settings->ring_size;

	if (stack_size && stack_size + CHAIN_SIZE > ring_size)
		return error_new(EINVAL,
				 "a ring of %zu KiB cannot hold a sample with %u bytes of "
				 "stack; raise -m",
				 ring_size / KiB(1), stack_size);

	size_t held = ring_size / (stack_size ? MIN(stack_size + SAMPLE_SIZE, RECORD_MAX_SIZE)
					      : load->record_size);

	if (options->overwrite && stack_size)
		options->notify("each CPU keeps about its last %zu samples; for more, raise -m and "
				"ulimit -l, or use --call-graph dwarf,8192 or fp",
				held);
	else if (options->wakeup_samples > held / 4 && stack_size)
		options->notify("a ring holds about %zu samples, so it is emptied before every "
				"%uth; raise -m and ulimit -l, or use --call-graph "
				"dwarf,8192 or fp",
				held, options->wakeup_samples);
	else if (ring_size < wanted)
		options->notify(
			"locked memory allows rings of %zu KiB, not %zu; raise ulimit -l if "
			"samples are lost",
			ring_size / KiB(1), wanted / KiB(1));
	if (settings->aux_size < options->aux_size)
		options->notify(
			"locked memory allows AUX areas of %zu KiB, not %zu; raise ulimit -l "
			"%s",
			settings->aux_size / KiB(1), options->aux_size / KiB(1),
			options->snapshots ? "for longer snapshots" : "if the trace has gaps");
	if (stack_size && !options->stack_size && stack_size < RECORD_MAX_SIZE)
		options->notify(
			"copying only %zu KiB of each stack, so that rings of %zu KiB lose no "
			"samples; for more, raise %s or use --call-graph dwarf,65528",
			stack_size / KiB(1), ring_size / KiB(1),
			options->ring_size ? "-m" : "ulimit -l");
	return NULL;
}

static struct sonde_error *open_sampler(const struct record_options *options,
					const struct sonde_sampler_options *settings,
					const target_list *targets, struct sonde_sampler **sampler)
{
	TRY(sonde_sampler_new(options->events, settings, sampler));
	(*sampler)->overwrites_aux = options->snapshots;
	vec_each(target, targets)
		TRY(sonde_sampler_attach(*sampler, target));
	return NULL;
}

/* Halves the ring or the AUX area, whichever is larger and can be. False if neither can. */
static bool shrink(const struct record_options *options, struct sonde_sampler_options *settings,
		   size_t smallest_ring)
{
	bool ring_can = !options->ring_size && settings->ring_size / 2 >= smallest_ring;
	bool aux_can = settings->aux_size / 2 >= MAX(SMALLEST_RING, 2 * (size_t)getpagesize());

	if (aux_can && (!ring_can || settings->aux_size > settings->ring_size))
		settings->aux_size /= 2;
	else if (ring_can)
		settings->ring_size /= 2;
	return ring_can || aux_can;
}

static struct sonde_error *count_rings(const struct record_options *options,
				       const target_list *targets, size_t *count)
{
	*count = options->per_thread ? 0 : (size_t)get_nprocs();
	vec_each(target, targets) {
		AUTO_VEC task_list threads = { 0 };

		if (options->per_thread && target->kind == SONDE_TARGET_PROCESS)
			TRY(list_threads(target->id, &threads));
		*count += options->per_thread ? MAX(threads.count, 1) : 0;
	}
	return NULL;
}

/* The user's other profilers share the allowance, so only trying tells how much is left. */
struct sonde_error *rings_open(const struct record_options *options,
			       struct sonde_sampler_options settings, const target_list *targets,
			       struct sonde_sampler **sampler, bool *has_room_to_spare)
{
	struct load load = expected_load(options);
	size_t smallest =
		MAX(MAX(SMALLEST_RING, (size_t)getpagesize()), 2 * (size_t)options->wakeup_bytes);
	size_t count;

	TRY(count_rings(options, targets, &count));

	size_t wanted = options->ring_size ?: wanted_ring_size(&load, count);

	while (wanted < smallest && !options->ring_size)
		wanted *= 2;
	for (settings.ring_size = wanted;;) {
		uint32_t stack_size = set_stack_size(options, &load, settings.ring_size);

		*has_room_to_spare = stack_size && settings.ring_size >= ROOMY_RING &&
				     !load.burst_records && !chooses_wakeups(options);
		settings.wakeup_bytes = watermark_for(options, &load, settings.ring_size);
		settings.wakeup_aux_bytes = settings.aux_size / 4;

		struct sonde_error *error = open_sampler(options, &settings, targets, sampler);

		if (!error)
			return explain_sizes(options, &load, wanted, &settings, stack_size);
		if (sonde_error_code(error) != ENOMEM || !shrink(options, &settings, smallest))
			return error;
		sonde_error_free(error);
		sonde_sampler_close(TAKE(*sampler), NULL, NULL, NULL);
	}
}
