#include "kernel/event_set.h"

#include "base/sized.h"
#include "base/table.h"
#include "kernel/cgroup.h"
#include "kernel/diagnose.h"
#include "kernel/syscalls.h"
#include "kernel/tasks.h"

enum {
	MAX_ATTACH_PASSES = 4,
};

struct sonde_error *event_set_init(struct event_set *set, const struct sonde_events *events)
{
	*set = (struct event_set){ 0 };
	if (!events->list.count)
		return error_new(EINVAL, "the list of events is empty");
	return events_copy(&set->events, events);
}

void event_set_truncate(struct event_set *set, size_t count)
{
	for (size_t i = count; i < set->descriptors.count; i++)
		sys_event_close(set->descriptors.items[i].fd);
	set->descriptors.count = count;
}

void event_set_free(struct event_set *set)
{
	event_set_truncate(set, 0);
	vec_free(&set->descriptors);
	events_clear(&set->events);
}

struct sonde_error *event_set_limit_to_user_mode(struct event_set *set)
{
	vec_each(event, &set->events.list) {
		if (event->attr.exclude_kernel || event_needs_kernel(event))
			continue;
		event->attr.exclude_kernel = event->attr.exclude_hv = 1;
		event->was_limited = true;
		TRY(event_rename_user_only(event));
	}
	return NULL;
}

struct sonde_error *descriptor_open(const struct perf_event_attr *attr, struct place place,
				    int group_fd, struct descriptor *descriptor)
{
	*descriptor = (struct descriptor){ .cpu = place.cpu, .is_member = group_fd >= 0 };
	descriptor->fd = sys_event_open(attr, place.task, place.cpu, group_fd, place.flags);
	if (descriptor->fd < 0)
		return diagnose_open(attr, is_task(place) ? place.task : ALL_TASKS, place.cpu,
				     errno);
	sys_event_ioctl(descriptor->fd, PERF_EVENT_IOC_ID, (uintptr_t)&descriptor->id);
	return NULL;
}

struct counter descriptor_read(const struct descriptor *descriptor, uint64_t read_format,
			       size_t position)
{
	uint8_t bytes[KiB(16)]; /* the kernel's limit for a group */
	ssize_t size = sys_event_read(descriptor->fd, bytes, sizeof bytes);

	return counters_at(read_format, (struct sonde_bytes){ bytes, (size_t)MAX(size, 0) },
			   position);
}

/* Makes the event ask for less, where its modifiers allow that. False if it cannot. */
static bool relax(struct sonde_events *events, size_t index)
{
	struct event *event = &events->list.items[index];
	size_t leader = event->leader;

	if (event->most_precise && event->attr.precise_ip) {
		event->attr.precise_ip--;
		return true;
	}
	if (!event->weak_group || leader == index)
		return false;
	for (size_t i = index; i < events->list.count && events->list.items[i].leader == leader;
	     i++)
		events->list.items[i].leader = i;
	return true;
}

/* PMUs differ in how they say that they lack an event. */
static bool means_unsupported(int code)
{
	return code == ENOENT || code == EOPNOTSUPP || code == EINVAL || code == ENXIO;
}

static struct sonde_error *set_filter(const struct event *event, struct place place, int fd)
{
	if (!event->filter ||
	    sys_event_ioctl(fd, PERF_EVENT_IOC_SET_FILTER, (uintptr_t)event->filter) == 0)
		return NULL;
	return error_wrap(diagnose_filter(&event->attr, event->filter, is_task(place), errno), "%s",
			  event->name);
}

/* `leader_fd` carries a group's leader from one call to the next, and is -1 until one opens. */
static struct sonde_error *open_event(struct event_set *set, size_t index, struct place place,
				      int *leader_fd)
{
	struct event *event = &set->events.list.items[index];
	struct descriptor descriptor;
	AUTO_CLOSE int cgroup = -1;

	TRY_ALLOC(vec_reserve(&set->descriptors, 1));
	if (event->cgroup && place.task == ALL_TASKS) {
		TRY(cgroup_open(event->cgroup, &cgroup));
		place = (struct place){ cgroup, place.cpu, PERF_FLAG_PID_CGROUP };
	}
	for (;;) {
		if (event->leader == index)
			*leader_fd = -1;
		event->attr.disabled = *leader_fd < 0;
		event->attr.enable_on_exec = *leader_fd < 0 && set->enable_on_exec;

		union long_attr whole = event_long_attr(event);
		struct sonde_error *error =
			descriptor_open(&whole.attr, place, *leader_fd, &descriptor);

		if (!error)
			break;

		int code = sonde_error_code(error);
		bool is_final = code == ESRCH || code == EMFILE || !relax(&set->events, index);

		if (is_final && !(set->skip_unsupported && means_unsupported(code)))
			return error_wrap(error, "cannot open %s", event->name);
		sonde_error_free(error);
		if (is_final)
			return NULL;
	}
	if (!descriptor.is_member)
		*leader_fd = descriptor.fd;
	descriptor.event = index;
	set->descriptors.items[set->descriptors.count++] = descriptor;
	return set_filter(event, place, descriptor.fd);
}

struct sonde_error *event_set_open(struct event_set *set, struct place place)
{
	int leader_fd = -1;

	for (size_t i = 0; i < set->events.list.count; i++)
		if (place.cpu == ANY_CPU || event_counts_on(&set->events.list.items[i], place.cpu))
			TRY(open_event(set, i, place, &leader_fd));
	return NULL;
}

void event_set_control(const struct event_set *set, unsigned long request, uintptr_t argument)
{
	vec_each(descriptor, &set->descriptors)
		if (!descriptor->is_member)
			sys_event_ioctl(descriptor->fd, request, argument);
}

struct process_walk {
	pid_t pid;
	place_opener *open;
	void *context;
	struct table seen;
	size_t opened;
};

static struct sonde_error *open_unseen_threads(struct process_walk *walk)
{
	AUTO_VEC task_list threads = { 0 };

	TRY(list_threads(walk->pid, &threads));
	vec_each(tid, &threads) {
		if (table_find(&walk->seen, (uint32_t)*tid))
			continue;
		TRY_ALLOC(table_insert(&walk->seen, (uint32_t)*tid));

		struct sonde_error *error =
			walk->open(walk->context, (struct place){ *tid, ANY_CPU });

		if (error && sonde_error_code(error) != ESRCH) /* it may have just exited */
			return error;
		walk->opened += !error;
		sonde_error_free(error);
	}
	return NULL;
}

/* A thread that we have not reached yet can start others, so look until no new one shows. */
static struct sonde_error *open_process(struct process_walk *walk, bool *found_late)
{
	for (int pass = 0; pass < MAX_ATTACH_PASSES; pass++) {
		size_t seen = walk->seen.count;

		TRY(open_unseen_threads(walk));
		if (walk->seen.count == seen || !found_late)
			break;
		*found_late |= pass > 0;
	}
	return walk->opened ? NULL : error_new(ESRCH, "there is no running process %d", walk->pid);
}

static struct sonde_error *open_cgroup(const char *path, place_opener *open_place, void *context)
{
	AUTO_CLOSE int fd = -1;

	TRY(cgroup_open_directory(path ?: "", &fd));
	return open_place(context, (struct place){ fd, ANY_CPU, PERF_FLAG_PID_CGROUP });
}

struct sonde_error *target_open(const struct sonde_target *given, place_opener *open, void *context,
				bool *found_late)
{
	struct sonde_target target;

	TRY(sized_import(&target, sizeof target, given));
	if (target.id < 0)
		return error_new(EINVAL, "%d is no thread's or process's id", target.id);

	struct process_walk walk = { target.id ?: getpid(), open, context };
	struct sonde_error *error;

	switch (target.kind) {
	case SONDE_TARGET_THREAD:
		return open(context, (struct place){ target.id ?: gettid(), ANY_CPU });
	case SONDE_TARGET_PROCESS:
		error = open_process(&walk, found_late);
		table_free(&walk.seen);
		return error;
	case SONDE_TARGET_CGROUP:
		return open_cgroup(target.cgroup, open, context);
	case SONDE_TARGET_CPUS:
		return open(context, (struct place){ ALL_TASKS, ANY_CPU });
	}
	return error_new(EINVAL, "%d is no kind of target", target.kind);
}
