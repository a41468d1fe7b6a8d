/* The system calls that open, control, read and close events. memory.c has those that map them. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "kernel/syscalls.h"
#include "simulated.h"

/* The simulated CPU runs at 1 GHz, but slows down so as not to overflow more often than this. */
#define SHORTEST_PERIOD (NS_PER_MS / 10)

pthread_mutex_t kernel_lock = PTHREAD_MUTEX_INITIALIZER;
struct sim_event *all_events;

static int fail(int code)
{
	errno = code;
	return -1;
}

struct sim_event *event_by_fd(int fd)
{
	each_event(event)
		if (event->fd == fd)
			return event;
	return NULL;
}

/* A child has neither the rings nor the pump, and must not keep the pipes from hanging up. */
static void forget_in_child(void)
{
	each_event(event) {
		close_descriptor(&event->bell);
		event->ring = NULL;
	}
	pump_forget();
	pthread_mutex_unlock(&kernel_lock);
}

static void lock_for_fork(void)
{
	pthread_mutex_lock(&kernel_lock);
}

static void unlock_in_parent(void)
{
	pthread_mutex_unlock(&kernel_lock);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(lock_for_fork, unlock_in_parent, forget_in_child);
}

static bool mixes_pmus(const struct sim_event *event, const struct sim_event *other)
{
	return other->leader == event->leader && other->pmu && other->pmu != event->pmu &&
	       !other->pmu->driver->has_aux && !event->pmu->driver->has_aux;
}

static bool competes(const struct sim_event *event, const struct sim_event *other)
{
	if (!other->pmu || other->pmu != event->pmu || !other->pmu->driver->has_aux)
		return false;
	if ((event->task == -1) != (other->task == -1))
		return true;
	return event->task == other->task &&
	       (event->cpu == other->cpu || event->cpu == -1 || other->cpu == -1);
}

static int init_on_pmu(struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!pmu_covers(event->pmu, event->cpu))
		return ENOENT;
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config >= PERF_COUNT_HW_MAX)
		return EINVAL;

	int code = event->pmu->driver->init(event);

	if (code)
		return code;
	each_event(other) {
		if (mixes_pmus(event, other))
			return EINVAL;
		if (competes(event, other))
			return EBUSY;
	}
	return 0;
}

static void stand_on_clock(const struct sim_event *event, struct perf_event_attr *real)
{
	real->type = PERF_TYPE_SOFTWARE;
	real->config = event->is_silent ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
	real->config1 = real->config2 = real->branch_sample_type = real->precise_ip = 0;
	real->sample_type &= ~(uint64_t)(PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_RAW);
	real->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	real->context_switch |= event->may_batch || event->pmu->driver->has_aux;
	if (event->pmu->driver->ticks_at_faults) {
		real->config = PERF_COUNT_SW_PAGE_FAULTS;
		real->exclude_kernel = 1;
	} else if (real->sample_period && !real->freq) {
		real->sample_period = MAX(real->sample_period, SHORTEST_PERIOD);
	}
	if (has_branches(event)) {
		real->exclude_callchain_kernel |= !(real->sample_type & PERF_SAMPLE_CALLCHAIN);
		real->sample_type |= PERF_SAMPLE_CALLCHAIN;
		real->exclude_callchain_user = 0;
	}
}

static int open_real(struct sim_event *event, unsigned long flags)
{
	struct perf_event_attr *real = &event->real_attr;

	*real = event->attr;
	real->size = PERF_ATTR_SIZE_VER7;
	real->sample_type |= PERF_SAMPLE_IDENTIFIER;
	real->sample_id_all = real->wakeup_events = 1;
	real->watermark = 0;
	if (event->pmu)
		stand_on_clock(event, real);
	event->real_fd = (int)syscall(SYS_perf_event_open, real, event->task, event->cpu,
				      event->leader->real_fd, flags | PERF_FLAG_FD_CLOEXEC);
	return event->real_fd < 0 || ioctl(event->real_fd, PERF_EVENT_IOC_ID, &event->id) ? errno
											  : 0;
}

static int set_up(struct sim_event *event, unsigned long flags)
{
	uint32_t type = event->attr.type;
	int ends[2], code = 0;

	if (!event->leader)
		return EBADF;
	event->pmu = pmu_for(&event->attr, event->cpu);
	if (event->pmu)
		code = init_on_pmu(event);
	else if (is_generic(&event->attr) || type == PERF_TYPE_RAW)
		code = ENOENT;
	code = code ?: open_real(event, flags);
	if (code || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return code ?: errno;
	event->fd = ends[0];
	event->bell = ends[1];
	return 0;
}

static void destroy(struct sim_event *event)
{
	close_descriptor(&event->fd);
	close_descriptor(&event->bell);
	close_descriptor(&event->real_fd);
	buffer_free(&event->held);
	free(event->filter);
	free(event);
}

int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags)
{
	HOLD_KERNEL_LOCK;
	struct sim_event *event = malloc(sizeof *event);

	if (!event)
		return fail(ENOMEM);
	*event = (struct sim_event){ all_events,
				     group_fd < 0 ? event : event_by_fd(group_fd),
				     *attr,
				     .task = tid ?: gettid(),
				     .cpu = cpu,
				     .fd = -1,
				     .bell = -1,
				     .real_fd = -1,
				     .seed = (unsigned)cpu };
	if (attr->size > PERF_ATTR_SIZE_VER7)
		memcpy(&event->config3, (const char *)attr + PERF_ATTR_SIZE_VER7,
		       sizeof event->config3);

	int code = set_up(event, flags);

	if (code) {
		destroy(event);
		return fail(code);
	}
	all_events = event;
	return event->fd;
}

static int set_output(struct sim_event *event, const struct sim_event *owner)
{
	if (!owner)
		return fail(EBADF);
	if (event->pmu && owner->pmu && event->pmu != owner->pmu && event->pmu->driver->has_aux &&
	    owner->pmu->driver->has_aux)
		return fail(EINVAL);
	if (ioctl(event->real_fd, PERF_EVENT_IOC_SET_OUTPUT, owner->real_fd))
		return -1;
	event->ring = owner->ring;
	pump_watch(event);
	return 0;
}

static int set_filter(struct sim_event *event, const char *filter)
{
	const struct driver *driver = event->pmu->driver;
	int code = driver->check_filter ? driver->check_filter(event, filter) : EINVAL;

	if (code)
		return fail(code);
	free(event->filter);
	event->filter = strdup(filter);
	return 0;
}

int sys_event_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	HOLD_KERNEL_LOCK;
	struct sim_event *event = event_by_fd(fd);

	if (!event)
		return fail(EBADF);
	if (request == PERF_EVENT_IOC_SET_OUTPUT)
		return set_output(event, event_by_fd((int)argument));
	if (request == PERF_EVENT_IOC_SET_FILTER && event->pmu)
		return set_filter(event, (const char *)argument);
	if (ioctl(event->real_fd, request, argument))
		return -1;
	pump_all();
	each_event(member) {
		if (member == event && request == PERF_EVENT_IOC_ENABLE)
			member->is_stopped = false;
		if ((member == event || member->leader == event) &&
		    request == PERF_EVENT_IOC_DISABLE)
			output_flush(member);
	}
	return 0;
}

ssize_t sys_event_read(int fd, void *bytes, size_t size)
{
	HOLD_KERNEL_LOCK;
	const struct sim_event *event = event_by_fd(fd);
	ssize_t got = event ? read(event->real_fd, bytes, size) : fail(EBADF);
	uint64_t *words = bytes;

	if (got <= 0 || event->attr.read_format & PERF_FORMAT_GROUP)
		return got;
	pump_all();
	if (event->attr.read_format & FORMAT_LOST) /* a late tick of the real clock is no loss */
		words[got / 8 - 1] = event->lost + (event->pmu ? 0 : words[got / 8 - 1]);
	if (event->pmu && event->attr.sample_period && !event->attr.freq)
		words[0] = words[0] * event->attr.sample_period / event->real_attr.sample_period;
	return got;
}

/* What the hardware really did, for tests to compare with what was recorded. */
static void log_event(const struct sim_event *event)
{
	AUTO_CLOSE int fd = open(getenv("SIMULATED_LOG") ?: "/dev/null",
				 O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

	dprintf(fd,
		"{\"pmu\": \"%s\", \"cpu\": %d, \"precise\": %d, \"samples\": %" PRIu64
		", \"batched\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"wakeups\": %" PRIu64
		", \"traced\": %" PRIu64 ", \"truncations\": %" PRIu64
		", \"configs\": [%llu, %llu, %llu, %" PRIu64 "], \"filter\": \"%s\"}\n",
		event->pmu->name, event->cpu, (int)event->attr.precise_ip, event->samples,
		event->batched, event->lost, event->wakeups, event->traced, event->truncations,
		event->attr.config, event->attr.config1, event->attr.config2, event->config3,
		event->filter ?: "");
}

void sys_event_close(int fd)
{
	HOLD_KERNEL_LOCK;
	struct sim_event *event = event_by_fd(fd), **link = &all_events;

	if (!event)
		return;
	pump_all();
	if (event->pmu && event->was_joined)
		log_event(event);
	while (*link != event)
		link = &(*link)->next;
	*link = event->next;
	each_event(other)
		other->leader = other->leader == event ? other : other->leader;
	destroy(event);
}
