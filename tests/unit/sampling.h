/* What the tests of samplers share. A breakpoint gives them exactly one sample for each write. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <sonde/sampler.h>

#include "base/clock.h"
#include "support.h"

#define OPTIONS(...) \
	((struct sonde_sampler_options){ sizeof(struct sonde_sampler_options), __VA_ARGS__ })
#define SAMPLER_TEST(name) cmocka_unit_test_teardown(name, close_leftover)

enum {
	SAMPLE_SIZE = 32,    /* with the default fields */
	PATIENCE_MS = 20000, /* for what must happen */
	QUIET_MS = 30,	     /* for what must not */
};

static struct sonde_sampler *sampler;
static volatile long watched;

static inline int close_leftover(void **state)
{
	(void)state;
	sonde_sampler_close(TAKE(sampler), NULL, NULL, NULL);
	return 0;
}

static inline void hit(uint64_t times)
{
	while (times--)
		__atomic_store_n(&watched, 1, __ATOMIC_RELAXED);
}

static inline void fault(size_t times)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < times; i++) {
		*(volatile char *)page = 1;
		madvise(page, 1, MADV_DONTNEED);
	}
	munmap(page, 1);
}

static inline const char *breakpoint(void)
{
	static char text[64];

	snprintf(text, sizeof text, "mem:%p/%zu:w:u", (void *)&watched, sizeof watched);
	return text;
}

static inline struct sonde_error *try_new(const char *text, const void *options)
{
	struct sonde_events *events;

	assert_ok(sonde_events_new(&events));
	assert_ok(sonde_events_add(events, text));

	struct sonde_error *error = sonde_sampler_new(events, options, &sampler);

	sonde_events_free(events);
	return error;
}

/* Skips the test if this user, or this machine, cannot have the event. */
static inline void assert_available(struct sonde_error *error)
{
	int code = error ? sonde_error_code(error) : 0;

	if (code == EACCES || code == EPERM || code == ENOENT || code == ENOSYS) {
		print_message("%s\n", sonde_error_message(error));
		sonde_error_free(error);
		skip();
	} else {
		assert_ok(error);
	}
}

static inline void attach_and_enable(enum sonde_target_kind kind, pid_t id)
{
	assert_available(sonde_sampler_attach(
		sampler, &(struct sonde_target){ sizeof(struct sonde_target), kind, id }));
	sonde_sampler_enable(sampler);
}

static inline void start(const char *text, struct sonde_sampler_options options)
{
	assert_available(try_new(text, &options));
	attach_and_enable(SONDE_TARGET_THREAD, 0);
}

/* Samples this thread's hits into one ring. */
static inline void watch(struct sonde_sampler_options options)
{
	options.flags |= SONDE_RING_PER_THREAD;
	start(breakpoint(), options);
}

struct haul {
	uint64_t samples, forks, exits;
	uint64_t first_time, last_time, out_of_order;
	uint64_t stop_at; /* the handler returns false at this sample */
};

static inline bool gather(void *context, const struct sonde_record *record)
{
	struct haul *haul = context;

	haul->forks += record->header->type == PERF_RECORD_FORK;
	haul->exits += record->header->type == PERF_RECORD_EXIT;
	if (record->header->type != PERF_RECORD_SAMPLE)
		return true;
	haul->out_of_order += record->sample.time <= haul->last_time; /* or doubled */
	haul->last_time = record->sample.time;
	haul->first_time = haul->first_time ?: record->sample.time;
	return ++haul->samples != haul->stop_at;
}

static inline uint64_t drain_samples(void)
{
	struct haul haul = { 0 };

	sonde_sampler_drain(sampler, gather, &haul);
	return haul.samples;
}

static inline struct sonde_sampler_totals finish(struct haul *haul)
{
	struct sonde_sampler_totals totals = { sizeof totals };

	sonde_sampler_close(TAKE(sampler), gather, haul ?: &(struct haul){ 0 }, &totals);
	return totals;
}

static inline unsigned reasons_within(int timeout_ms)
{
	unsigned reasons;

	assert_ok(sonde_sampler_wait(sampler, timeout_ms, &reasons));
	return reasons;
}

/* Whether the kernel has woken the sampler's descriptor since this was last asked. */
static inline bool was_prompted(void)
{
	return poll(&(struct pollfd){ sonde_sampler_fd(sampler), POLLIN }, 1, 0) == 1;
}

/* Moves this thread to the `index`th of the CPUs that it was first allowed, counting round. */
static inline int move_to_cpu(size_t index)
{
	static cpu_set_t allowed;
	cpu_set_t one = { 0 };
	int cpu = -1;

	if (!CPU_COUNT(&allowed))
		sched_getaffinity(0, sizeof allowed, &allowed);
	for (size_t left = index % (size_t)CPU_COUNT(&allowed) + 1; left;) {
		cpu++;
		left -= CPU_ISSET(cpu, &allowed) != 0;
	}
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof one, &one);
	return cpu;
}

static inline pthread_t spawn(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
	return thread;
}
