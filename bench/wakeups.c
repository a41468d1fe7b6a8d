/*
 * libsonde's sampler beside a hand-written loop, on rings of the same size that the same event
 * fills. Each mode prints its figures on one line.
 *
 *     wakeups drain          nanoseconds a sample: sonde, bare
 *     wakeups batches        the same, through sonde_sampler_drain_batches
 *     wakeups latency        median nanoseconds from a sample to its handler: sonde, bare
 *     wakeups policy N B     at 20,000 samples a second: the median and 99th percentile of a
 *                            sample's age when it is handled, and the reader's CPU time a sample,
 *                            in nanoseconds
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <sonde/sampler.h>

#include "support.h"

#define FIELDS \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU)

enum {
	RING_SIZE = 512 << 10,
	BATCH = 5000,
	ROUNDS = 101,
	LATENCY_SAMPLES = 100,
	LATENCY_PACE_NS = 200000,
	POLICY_SAMPLES = 20000,
	POLICY_PACE_NS = 50000,
	PRODUCER_CPU = 0,
	READER_CPU = 1,
};

/* What both readers do with each sample. */
struct consumer {
	uint64_t checksum, count;
	uint64_t *ages; /* NULL unless latency is measured */
};

struct reader {
	struct sonde_sampler *sampler; /* or else the bare ring */
	bool takes_batches;
	int fd;
	struct perf_event_mmap_page *control;
};

struct producer {
	pthread_barrier_t barrier;
	pid_t tid;
	size_t samples;
	uint64_t pace;
};

typedef void sample_use(struct consumer *consumer, uint64_t ip, uint32_t tid, uint64_t time,
			uint64_t address, uint32_t cpu);

static inline void sum(struct consumer *consumer, uint64_t ip, uint32_t tid, uint64_t time,
		       uint64_t address, uint32_t cpu)
{
	consumer->checksum += ip ^ tid ^ time ^ address ^ cpu;
	consumer->count++;
}

static inline void note_age(struct consumer *consumer, uint64_t ip, uint32_t tid, uint64_t time,
			    uint64_t address, uint32_t cpu)
{
	consumer->ages[consumer->count] = clock_now(CLOCK_MONOTONIC) - time;
	sum(consumer, ip, tid, time, address, cpu);
}

static inline bool use_record(sample_use *use, void *consumer, const struct sonde_record *record)
{
	const struct sonde_sample *sample = &record->sample;

	if (record->header->type == PERF_RECORD_SAMPLE)
		use(consumer, sample->ip, (uint32_t)sample->tid, sample->time, sample->address,
		    (uint32_t)sample->cpu);
	return true;
}

static inline bool sum_record(void *consumer, const struct sonde_record *record)
{
	return use_record(sum, consumer, record);
}

static bool sum_batch(void *context, const struct sonde_record *const *records, size_t count)
{
	struct consumer consumer = *(struct consumer *)context;

	for (size_t i = 0; i < count; i++)
		sum_record(&consumer, records[i]);
	*(struct consumer *)context = consumer;
	return true;
}

static bool note_record(void *consumer, const struct sonde_record *record)
{
	return use_record(note_age, consumer, record);
}

/* Inlined with its `use`, as it would be written by hand. */
static inline __attribute__((always_inline)) void
drain_bare(const struct reader *reader, sample_use *use, struct consumer *context)
{
	struct sample {
		struct perf_event_header header;
		uint64_t ip;
		uint32_t pid, tid;
		uint64_t time, address;
		uint32_t cpu, padding;
	} whole;
	const char *data = (const char *)reader->control + reader->control->data_offset;
	struct consumer consumer = *context;
	uint64_t head = __atomic_load_n(&reader->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = reader->control->data_tail;

	while (tail != head) {
		size_t offset = tail % RING_SIZE, before_end = RING_SIZE - offset;
		const struct sample *sample = (const void *)(data + offset);

		tail += sample->header.size;
		if (sample->header.type != PERF_RECORD_SAMPLE)
			continue;
		if (before_end < sizeof whole) {
			memcpy(mempcpy(&whole, sample, before_end), data,
			       sizeof whole - before_end);
			sample = &whole;
		}
		use(&consumer, sample->ip, sample->tid, sample->time, sample->address, sample->cpu);
	}
	*context = consumer;
	__atomic_store_n(&reader->control->data_tail, tail, __ATOMIC_RELEASE);
}

static void drain(const struct reader *reader, struct consumer *consumer)
{
	if (reader->takes_batches)
		sonde_sampler_drain_batches(reader->sampler, sum_batch, consumer);
	else if (reader->sampler)
		sonde_sampler_drain(reader->sampler, consumer->ages ? note_record : sum_record,
				    consumer);
	else if (consumer->ages)
		drain_bare(reader, note_age, consumer);
	else
		drain_bare(reader, sum, consumer);
}

static void wait_for(const struct reader *reader)
{
	unsigned reasons;

	if (reader->sampler)
		check(sonde_sampler_wait(reader->sampler, -1, &reasons));
	else
		poll(&(struct pollfd){ reader->fd, POLLIN }, 1, -1);
}

static struct reader open_sampler(pid_t tid, uint32_t samples, uint32_t bytes)
{
	struct sonde_sampler_options options = {
		sizeof options,	       SONDE_RING_PER_THREAD,  .period = 1,
		.sample_type = FIELDS, .ring_size = RING_SIZE, .wakeup_samples = samples,
		.wakeup_bytes = bytes
	};
	struct sonde_events *events;
	struct reader reader = { 0 };

	check(sonde_events_new(&events));
	check(sonde_events_add(events, "page-faults:u"));
	sonde_events_edit(events, 0)->use_clockid = 1;
	sonde_events_edit(events, 0)->clockid = CLOCK_MONOTONIC;
	check(sonde_sampler_new(events, &options, &reader.sampler));
	sonde_events_free(events);
	check(sonde_sampler_attach(
		reader.sampler, &(struct sonde_target){ sizeof(struct sonde_target), .id = tid }));
	sonde_sampler_enable(reader.sampler);
	return reader;
}

static struct reader open_bare(pid_t tid, uint32_t samples)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE,	   sizeof attr,
					PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1,
					.sample_type = FIELDS,	   .exclude_kernel = 1,
					.exclude_hv = 1,	   .use_clockid = 1,
					.wakeup_events = samples,  .clockid = CLOCK_MONOTONIC };
	struct reader reader = { .fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, 0) };

	reader.control = mmap(NULL, RING_SIZE + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
			      reader.fd, 0);
	require(reader.control != MAP_FAILED, "cannot open the bare ring");
	return reader;
}

static void close_reader(const struct reader *reader)
{
	if (reader->sampler) {
		sonde_sampler_close(reader->sampler, NULL, NULL, NULL);
	} else {
		munmap(reader->control, RING_SIZE + getpagesize());
		close(reader->fd);
	}
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(sched_setaffinity(0, sizeof set, &set) == 0, "this needs CPUs 0 and 1");
}

static void fault(size_t times, uint64_t pace)
{
	static _Alignas(65536) volatile char page[65536];
	uint64_t next = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < times; i++) {
		madvise((void *)page, 1, MADV_DONTNEED);
		for (next += pace; pace && clock_now(CLOCK_MONOTONIC) < next;)
			continue;
		page[0] = 1;
	}
}

static void *produce(void *argument)
{
	struct producer *producer = argument;

	pin(PRODUCER_CPU);
	producer->tid = gettid();
	pthread_barrier_wait(&producer->barrier);
	pthread_barrier_wait(&producer->barrier);
	fault(producer->samples, producer->pace);
	return NULL;
}

/* Reads from another thread until `consumer` has `samples` more. Returns our CPU time. */
static uint64_t follow(bool is_bare, uint32_t every, uint32_t bytes, struct producer producer,
		       struct consumer *consumer)
{
	size_t goal = consumer->count + producer.samples;
	pthread_t thread;

	pthread_barrier_init(&producer.barrier, NULL, 2);
	pthread_create(&thread, NULL, produce, &producer);
	pthread_barrier_wait(&producer.barrier);

	struct reader reader =
		is_bare ? open_bare(producer.tid, every) : open_sampler(producer.tid, every, bytes);
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);

	pthread_barrier_wait(&producer.barrier);
	while (consumer->count < goal) {
		wait_for(&reader);
		drain(&reader, consumer);
	}

	uint64_t used = clock_now(CLOCK_THREAD_CPUTIME_ID) - start;

	pthread_join(thread, NULL);
	close_reader(&reader);
	return used;
}

/* Twice as many as are needed, as the producer has a few faults of its own. */
static struct consumer consumer_of_ages(size_t count)
{
	struct consumer consumer = { .ages = calloc(2 * count, sizeof(uint64_t)) };

	require(consumer.ages, "out of memory");
	return consumer;
}

/* Both rings get the same faults. They take turns to go first. */
static void measure_drain(bool takes_batches)
{
	struct reader readers[2] = { open_sampler(0, 0, 0), open_bare(0, 0) };
	struct consumer consumers[2] = { 0 };
	uint64_t times[2][ROUNDS];

	readers[0].takes_batches = takes_batches;
	for (size_t round = 0; round < ROUNDS; round++) {
		fault(BATCH, 0);
		for (size_t turn = 0; turn < 2; turn++) {
			size_t who = (round + turn) % 2;
			uint64_t start = clock_now(CLOCK_MONOTONIC);

			drain(&readers[who], &consumers[who]);
			times[who][round] = clock_now(CLOCK_MONOTONIC) - start;
		}
	}
	for (size_t who = 0; who < 2; who++)
		require(consumers[who].count >= (size_t)ROUNDS * BATCH && consumers[who].checksum,
			"samples are missing");
	printf("%.3f %.3f\n", median(times[0], ROUNDS) / BATCH, median(times[1], ROUNDS) / BATCH);
}

static void measure_latency(void)
{
	struct producer producer = { .samples = LATENCY_SAMPLES, .pace = LATENCY_PACE_NS };
	struct consumer sonde = consumer_of_ages((size_t)ROUNDS * LATENCY_SAMPLES);
	struct consumer bare = consumer_of_ages((size_t)ROUNDS * LATENCY_SAMPLES);

	for (size_t round = 0; round < ROUNDS / 2; round++) {
		follow(false, 1, 0, producer, &sonde);
		follow(true, 1, 0, producer, &bare);
	}
	printf("%.0f %.0f\n", median(sonde.ages, sonde.count), median(bare.ages, bare.count));
}

static void measure_policy(uint32_t samples, uint32_t bytes)
{
	struct producer producer = { .samples = POLICY_SAMPLES, .pace = POLICY_PACE_NS };
	struct consumer consumer = consumer_of_ages(POLICY_SAMPLES);
	double used = (double)follow(false, samples, bytes, producer, &consumer);
	double middle = median(consumer.ages, consumer.count);
	size_t nearly_last = consumer.count * 99 / 100;

	printf("%.0f %.0f %.0f\n", middle, (double)consumer.ages[nearly_last],
	       used / (double)consumer.count);
}

int main(int argc, char **argv)
{
	pin(READER_CPU);
	if (argc == 2 && strcmp(argv[1], "drain") == 0)
		measure_drain(false);
	else if (argc == 2 && strcmp(argv[1], "batches") == 0)
		measure_drain(true);
	else if (argc == 2 && strcmp(argv[1], "latency") == 0)
		measure_latency();
	else if (argc == 4 && strcmp(argv[1], "policy") == 0)
		measure_policy((uint32_t)strtoul(argv[2], NULL, 10),
			       (uint32_t)strtoul(argv[3], NULL, 10));
	else
		require(false, "usage: wakeups drain | batches | latency | policy N B");
	return 0;
}
