#include "doctor/bare_event.h"

#include <sched.h>

#include "doctor/check.h"
#include "kernel/diagnose.h"
#include "kernel/syscalls.h"

struct perf_event_attr page_fault_attr(void)
{
	struct perf_event_attr attr = dummy_attr();

	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
	return attr;
}

bool move_to_cpu(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return sched_setaffinity(0, sizeof only, &only) == 0;
}

struct sonde_error *bare_open(struct bare_event *event, pid_t tid)
{
	int cpu = tid == -1 ? sched_getcpu() : -1;

	event->fd = sys_event_open(&event->attr, tid, cpu, -1, 0);
	event->is_open = event->fd >= 0;
	if (event->is_open)
		return NULL;
	if (event->since && (errno == EINVAL || errno == E2BIG))
		return error_new(errno,
				 "this kernel is too old for it" CURE "use Linux %s or later",
				 event->since);
	return diagnose_open(&event->attr, tid, cpu, errno);
}

struct sonde_error *bare_map(struct bare_event *event, size_t size)
{
	size = MAX(size, (size_t)getpagesize());
	return ring_map(&event->ring, event->fd, size) ? NULL : diagnose_map(size, 1, errno);
}

void bare_close(struct bare_event *event)
{
	ring_unmap(&event->ring);
	if (event->is_open)
		sys_event_close(event->fd);
	event->is_open = false;
}

void bare_enable(const struct bare_event *event)
{
	sys_event_ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void bare_disable(const struct bare_event *event)
{
	sys_event_ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct sonde_error *bare_read(const struct bare_event *event, struct counter *counter)
{
	uint64_t words[5]; /* the value, two times, an id and a lost count, at most */
	ssize_t size = sys_event_read(event->fd, words, sizeof words);

	if (size < 0)
		return error_errno("cannot read the event");
	*counter = counters_at(event->attr.read_format, (struct sonde_bytes){ words, size }, 0);
	return NULL;
}

size_t bare_drain(struct bare_event *event, uint32_t type)
{
	struct ring_pass pass = ring_begin(&event->ring);
	struct ring_scratch scratch;
	size_t count = 0;

	for (const struct perf_event_header *record; (record = ring_next(&pass, &scratch));)
		count += record->type == type;
	ring_release(&pass);
	return count;
}

struct sonde_error *bare_each_sample(struct bare_event *event, sample_visitor *visit, void *context)
{
	struct ring_pass pass = ring_begin(&event->ring);
	struct ring_scratch scratch;
	struct sonde_sample sample;

	for (const struct perf_event_header *record; (record = ring_next(&pass, &scratch));) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		TRY(sonde_sample_decode(&event->attr, record, &sample));
		visit(context, &sample);
	}
	ring_release(&pass);
	return NULL;
}
