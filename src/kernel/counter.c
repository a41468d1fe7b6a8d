#include "kernel/counter.h"

#include "base/sized.h"
#include "kernel/counter_page.h"
#include "kernel/probe.h"
#include "kernel/syscalls.h"

enum {
	KNOWN_FLAGS = SONDE_COUNT_CHILDREN | SONDE_COUNT_FROM_EXEC | SONDE_COUNT_SKIP_UNSUPPORTED,
	READ_FORMAT =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	MAX_ATTACH_TRIES = 4,
	MAX_READ_TRIES = 100,
	READ_PAUSE_US = 1000,
};

/* The kernel's own reset spares the times, and the counts of dead children. So we subtract. */
struct meter {
	struct counter origin, latest;
	bool by_rdpmc;
};

struct sonde_counter {
	struct event_set set;
	VEC(struct meter) meters; /* one for each descriptor */
	struct sonde_count *sums; /* one for each event */
	struct counter_pages pages;
	struct cpus cpus; /* empty for all */
	bool inherits, from_exec;
};

static struct sonde_error *set_up(struct sonde_counter *counter, const struct sonde_events *events,
				  const struct sonde_counter_options *options)
{
	struct abilities abilities;

	if (options->flags & ~(uint64_t)KNOWN_FLAGS)
		return error_new(EINVAL, "a flag is set that libsonde " SONDE_VERSION " lacks");
	if (options->cpus)
		TRY(cpus_choose(options->cpus, &counter->cpus));
	TRY(event_set_init(&counter->set, events));
	TRY_ALLOC(counter->sums = calloc(events->list.count, sizeof *counter->sums));
	counter->inherits = options->flags & SONDE_COUNT_CHILDREN;
	counter->from_exec = options->flags & SONDE_COUNT_FROM_EXEC;
	counter->set.skip_unsupported = options->flags & SONDE_COUNT_SKIP_UNSUPPORTED;
	TRY(probe_abilities(events, options->cpus, &abilities));
	vec_each(event, &counter->set.events.list) {
		event->attr.read_format = READ_FORMAT;
		event->attr.sample_type = event->attr.sample_period = event->attr.freq = 0;
		/* A uprobe follows its own task, so it must not be swapped: see fork_guard.h. */
		if (event->uprobe && abilities.inherited_read)
			event->attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	}
	return abilities.kernel_mode ? NULL : event_set_limit_to_user_mode(&counter->set);
}

/* A time that was worked out from the clock can be a little ahead of the kernel's next. */
static uint64_t time_since(uint64_t origin, uint64_t latest)
{
	return latest - MIN(origin, latest);
}

static void add_up(struct sonde_counter *counter)
{
	for (size_t i = 0; i < counter->set.events.list.count; i++)
		counter->sums[i] = (struct sonde_count){ .state = SONDE_NOT_SUPPORTED };
	for (size_t i = 0; i < counter->meters.count; i++) {
		const struct meter *meter = &counter->meters.items[i];
		const struct counter *origin = &meter->origin, *latest = &meter->latest;
		struct sonde_count *sum = &counter->sums[counter->set.descriptors.items[i].event];

		sum->value += latest->value - origin->value;
		sum->time_enabled += time_since(origin->time_enabled, latest->time_enabled);
		sum->time_running += time_since(origin->time_running, latest->time_running);
		sum->by_rdpmc =
			meter->by_rdpmc && (sum->by_rdpmc || sum->state == SONDE_NOT_SUPPORTED);
		sum->state = sum->time_running ? SONDE_COUNTED : SONDE_NOT_COUNTED;
	}
}

struct sonde_error *sonde_counter_new(const struct sonde_events *events,
				      const struct sonde_counter_options *given,
				      struct sonde_counter **counter)
{
	struct sonde_counter_options options;

	*counter = NULL;
	TRY(sized_import(&options, sizeof options, given));
	TRY_ALLOC(*counter = calloc(1, sizeof **counter));

	struct sonde_error *error = set_up(*counter, events, &options);

	if (error)
		sonde_counter_close(TAKE(*counter));
	else
		add_up(*counter);
	return error;
}

void sonde_counter_close(struct sonde_counter *counter)
{
	if (!counter)
		return;
	counter_pages_free(&counter->pages);
	event_set_free(&counter->set);
	vec_free(&counter->meters);
	free(counter->sums);
	free(counter);
}

static struct sonde_error *open_on_each_cpu(struct sonde_counter *counter, struct place place)
{
	struct cpus cpus = counter->cpus;
	size_t before = counter->set.descriptors.count;

	if (!cpus_count(&cpus))
		TRY(cpus_online(&cpus));
	cpus_each(cpu, &cpus) {
		place.cpu = cpu;
		TRY(event_set_open(&counter->set, place));
	}
	if (counter->set.descriptors.count == before && !counter->set.skip_unsupported)
		return error_new(ENODEV, "none of the events can count on the chosen CPUs");
	return NULL;
}

/* One call of sonde_counter_attach. */
struct attachment {
	struct sonde_counter *counter;
	size_t own_first, own_end; /* the descriptors that count the calling thread alone */
};

static struct sonde_error *open_place(void *context, struct place place)
{
	struct attachment *attachment = context;
	struct sonde_counter *counter = attachment->counter;
	bool is_own = is_task(place) && !counter->inherits && place.task == gettid();
	size_t first = counter->set.descriptors.count;

	counter->set.enable_on_exec = counter->from_exec && is_task(place);
	vec_each(event, &counter->set.events.list) {
		event->attr.inherit = counter->inherits && is_task(place);
		counter_pages_request(&event->attr, is_own);
	}
	if (!is_task(place))
		return open_on_each_cpu(counter, place);
	/* Its time on other CPUs would pass for multiplexing. */
	if (cpus_count(&counter->cpus))
		return error_new(EINVAL, "a thread is counted wherever it runs; the option `cpus` "
					 "is for cgroups and CPUs");
	TRY(event_set_open(&counter->set, place));
	if (is_own)
		*attachment = (struct attachment){ counter, first, counter->set.descriptors.count };
	return NULL;
}

/*
 * A thread that starts meanwhile may have inherited the events, and would count twice. So begin
 * again, and at last rather miss those that a thread starts before we reach it.
 */
static struct sonde_error *open_target(struct attachment *attachment,
				       const struct sonde_target *target)
{
	struct sonde_counter *counter = attachment->counter;

	for (int try = 1; try < MAX_ATTACH_TRIES; try++) {
		bool found_late = false;

		TRY(target_open(target, open_place, attachment, &found_late));
		if (!found_late || !counter->inherits)
			return NULL;
		event_set_truncate(&counter->set, counter->meters.count);
	}
	return target_open(target, open_place, attachment, NULL);
}

struct sonde_error *sonde_counter_attach(struct sonde_counter *counter,
					 const struct sonde_target *target)
{
	struct attachment attachment = { counter };
	struct sonde_error *error = open_target(&attachment, target);
	size_t added = counter->set.descriptors.count - counter->meters.count;

	if (!error && !vec_reserve(&counter->meters, added))
		error = error_no_memory();
	if (error) {
		event_set_truncate(&counter->set, counter->meters.count);
		return error;
	}
	while (added--)
		counter->meters.items[counter->meters.count++] = (struct meter){ 0 };
	for (size_t i = attachment.own_first; i < attachment.own_end; i++)
		counter_pages_add(&counter->pages, counter->set.descriptors.items[i].fd);
	add_up(counter);
	return NULL;
}

const struct sonde_events *sonde_counter_events(const struct sonde_counter *counter)
{
	return &counter->set.events;
}

void sonde_counter_enable(struct sonde_counter *counter)
{
	event_set_control(&counter->set, PERF_EVENT_IOC_ENABLE, 0);
}

void sonde_counter_disable(struct sonde_counter *counter)
{
	event_set_control(&counter->set, PERF_EVENT_IOC_DISABLE, 0);
}

/* A run of descriptors, of which the first leads. */
struct group {
	const struct descriptor *descriptors;
	struct meter *meters;
	size_t count;
};

static struct group group_at(struct sonde_counter *counter, size_t first)
{
	struct group group = { &counter->set.descriptors.items[first],
			       &counter->meters.items[first], 1 };

	while (first + group.count < counter->meters.count &&
	       group.descriptors[group.count].is_member)
		group.count++;
	return group;
}

static bool read_registers(const struct sonde_counter *counter, struct group group)
{
	for (size_t i = 0; i < group.count; i++) {
		struct meter *meter = &group.meters[i];

		if (!counter_pages_read(&counter->pages, group.descriptors[i].fd, &meter->latest))
			return false;
		meter->by_rdpmc = true;
	}
	return true;
}

/* ECHILD: a child is being born or dying, and has only part of the group. */
static ssize_t read_when_whole(int fd, void *bytes, size_t room)
{
	for (int try = 1;; try++) {
		ssize_t size = sys_event_read(fd, bytes, room);

		if (size >= 0 || errno != ECHILD || try == MAX_READ_TRIES)
			return size;
		usleep(READ_PAUSE_US);
	}
}

static struct sonde_error *read_from_kernel(const struct sonde_counter *counter, struct group group)
{
	uint8_t bytes[KiB(16)]; /* the kernel's limit for a group */
	ssize_t size = read_when_whole(group.descriptors->fd, bytes, sizeof bytes);

	if (size < 0)
		return error_errno("cannot read %s", sonde_events_name(&counter->set.events,
								       group.descriptors->event));

	struct sonde_bytes reading = { bytes, (size_t)size };
	size_t given = size ? counters_count(READ_FORMAT, reading) : 0;

	for (size_t i = 0; i < group.count; i++) {
		struct meter *meter = &group.meters[i];

		/*
		 * A pinned group that lost the PMU gives nothing, and one whose CPU went offline
		 * only its leader. The others show as not counted.
		 */
		meter->latest = i < given ? counters_at(READ_FORMAT, reading, i) : meter->origin;
		meter->by_rdpmc = false;
	}
	return NULL;
}

struct sonde_error *sonde_counter_read(struct sonde_counter *counter)
{
	for (size_t first = 0; first < counter->meters.count;) {
		struct group group = group_at(counter, first);

		if (!read_registers(counter, group))
			TRY(read_from_kernel(counter, group));
		first += group.count;
	}
	add_up(counter);
	return NULL;
}

struct sonde_error *sonde_counter_lap(struct sonde_counter *counter)
{
	TRY(sonde_counter_read(counter));
	vec_each(meter, &counter->meters)
		meter->origin = meter->latest;
	return NULL;
}

struct sonde_error *sonde_counter_reset(struct sonde_counter *counter)
{
	TRY(sonde_counter_lap(counter));
	add_up(counter);
	return NULL;
}

uint64_t count_scale(uint64_t value, uint64_t time_enabled, uint64_t time_running)
{
	if (!time_running || time_running >= time_enabled)
		return value;

	unsigned __int128 scaled = (unsigned __int128)value * time_enabled / time_running;

	return (uint64_t)MIN(scaled, UINT64_MAX);
}

void sonde_counter_get(const struct sonde_counter *counter, size_t index, struct sonde_count *count)
{
	struct sonde_count sum = counter->sums[index];

	sum.scaled = count_scale(sum.value, sum.time_enabled, sum.time_running);
	sized_export(count, &sum, sizeof sum);
}
