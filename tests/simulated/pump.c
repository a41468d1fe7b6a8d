/* The thread that carries records from the real rings, through the drivers, to the shown ones. */
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>

#include "simulated.h"

enum {
	PATIENCE_MS = 1, /* only samples wake it, or each switch that it causes would */
};

static int epoll_fd = -1;

static void on_sample(struct sim_event *event, struct tick *tick)
{
	if (!event->pmu) {
		output_sample(event, tick);
		return;
	}

	struct sonde_sample real = tick->sample;

	if (event->last.tid != real.tid && event->task != -1)
		output_flush(event);
	if (!event->attr.freq)
		tick->sample.period = event->attr.sample_period;
	event->pmu->driver->on_tick(event, tick);
	event->last = real;
}

/* PEBS ignores preemption here, so that load on the real machine does not hide its batches. */
static bool ends_run(const struct sim_event *event, const struct perf_event_header *record)
{
	return is_switch(record) && record->misc & PERF_RECORD_MISC_SWITCH_OUT &&
	       (event->pmu->driver->has_aux
			? event->task != -1
			: !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
}

static void pass_on(struct sim_event *event, const struct perf_event_header *record,
		    const struct sonde_sample *trailer)
{
	size_t trailer_size = sizeof(uint64_t) *
			      __builtin_popcountll(event->real_attr.sample_type & TRAILER_FIELDS);
	AUTO_BUFFER struct buffer copy = { 0 };

	put_bytes(&copy, record, record->size - trailer_size);
	trailer_encode(&copy, &event->attr, trailer);
	record_end(&copy, 0);
	output_record(event, copy.data);
}

static void on_other(struct sim_event *event, const struct perf_event_header *record,
		     const struct sonde_sample *trailer)
{
	if (record->type == PERF_RECORD_COMM) /* an exec has replaced the code */
		each_event(other)
			other->last.ip = 0;
	if (event->pmu && ends_run(event, record))
		output_flush(event);
	if (!is_switch(record) || event->attr.context_switch)
		pass_on(event, record, trailer);
}

/* Every real record has IDENTIFIER, which opens a sample and closes the others. */
static struct sim_event *writer_of(const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;
	uint64_t id = words[record->type == PERF_RECORD_SAMPLE ? 1 : record->size / 8 - 1];

	each_event(event)
		if (event->id == id && event->ring)
			return event;
	return NULL;
}

static void pump_ring(const struct sim_ring *ring)
{
	static struct ring_scratch scratch;
	struct ring_pass pass = ring_begin(&ring->real);

	for (const struct perf_event_header *record; (record = ring_next(&pass, &scratch));) {
		struct sim_event *event = writer_of(record);
		struct tick tick = { .misc = record->misc };

		if (!event || !sample_decode(&event->real_attr, record, &tick.sample))
			continue;
		if (record->type == PERF_RECORD_SAMPLE)
			on_sample(event, &tick);
		else
			on_other(event, record, &tick.sample);
	}
	ring_release(&pass);
}

void pump_all(void)
{
	each_event(event)
		if (event->ring)
			pump_ring(event->ring);
}

static void hang_up(uint64_t id)
{
	each_event(event) {
		if (event->id != id)
			continue;
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, event->real_fd, NULL);
		output_flush(event);
		close_descriptor(&event->bell);
	}
}

static void *run(void *unused)
{
	struct epoll_event ready[16];

	/* It stands for interrupts, which do not wait for their turn. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (;;) {
		int count = epoll_pwait(epoll_fd, ready, ARRAY_SIZE(ready), PATIENCE_MS, NULL);
		HOLD_KERNEL_LOCK;

		pump_all();
		for (int i = 0; i < count; i++)
			if (ready[i].events & EPOLLHUP)
				hang_up(ready[i].data.u64);
	}
	return unused;
}

static void start(void)
{
	sigset_t all, before;
	pthread_t thread;

	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (epoll_fd < 0 || pthread_create(&thread, NULL, run, NULL))
		abort();
	pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pump_watch(struct sim_event *event)
{
	if (epoll_fd < 0)
		start();
	event->was_joined = true;
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, event->real_fd,
		  &(struct epoll_event){ EPOLLIN, { .u64 = event->id } });
}

void pump_forget(void)
{
	close_descriptor(&epoll_fd);
}
