/* Samplers on a simulated kernel, linked in place of syscalls.c. It has one ring and one AUX area.
 */
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "kernel/syscalls.h"
#include "sampling.h"

#ifdef __SANITIZE_ADDRESS__
#define LAPPING_RECORDS 1000000
#else
#define LAPPING_RECORDS 10000000
#endif

static struct {
	const char *release;
	struct perf_event_attr attr; /* of the last event to be opened that samples */
	struct perf_event_mmap_page *control;
	uint8_t *data, *aux;
	size_t size, aux_size;
	bool is_enabled;
	int refreshes;
} kernel = { "6.1.0" };

int uname(struct utsname *name)
{
	snprintf(name->release, sizeof name->release, "%s", kernel.release);
	return 0;
}

/* A descriptor that epoll accepts, and that never wakes it. */
int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags)
{
	(void)tid, (void)cpu, (void)group_fd, (void)flags;
	if (attr->sample_period)
		kernel.attr = *attr;
	return eventfd(0, EFD_CLOEXEC);
}

int sys_event_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	(void)fd, (void)argument;
	kernel.refreshes += request == PERF_EVENT_IOC_REFRESH;
	if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_REFRESH)
		kernel.is_enabled = true;
	if (request == PERF_EVENT_IOC_DISABLE)
		kernel.is_enabled = false;
	return 0;
}

ssize_t sys_event_read(int fd, void *bytes, size_t size)
{
	(void)fd;
	memset(bytes, 0, size);
	return (ssize_t)size;
}

void *sys_event_map_part(int fd, size_t offset, size_t size, int protection)
{
	uint8_t *map = calloc(1, size);

	(void)fd, (void)protection;
	if (offset) {
		assert_int_equal(offset, kernel.control->aux_offset);
		assert_int_equal(size, kernel.control->aux_size);
		kernel.aux = map;
		kernel.aux_size = size;
	} else {
		kernel.control = (void *)map;
		kernel.data = map + getpagesize();
		kernel.size = size - (size_t)getpagesize();
	}
	return map;
}

void sys_event_unmap(void *map, size_t size)
{
	(void)size;
	free(map);
}

void sys_event_close(int fd)
{
	close_descriptor(&fd);
}

/* False if there is no room. */
static bool write_record(uint32_t type, const uint64_t *words, size_t count)
{
	struct perf_event_header header = { type, 0, (uint16_t)(8 * (count + 1)) };
	uint64_t head = kernel.control->data_head;
	uint64_t tail = __atomic_load_n(&kernel.control->data_tail, __ATOMIC_ACQUIRE);

	if (head - tail + header.size >= kernel.size)
		return false;
	memcpy(kernel.data + (head & (kernel.size - 1)), &header, 8);
	for (size_t i = 0; i < count; i++)
		memcpy(kernel.data + ((head + 8 * (i + 1)) & (kernel.size - 1)), &words[i], 8);
	__atomic_store_n(&kernel.control->data_head, head + header.size, __ATOMIC_RELEASE);
	return true;
}

static void start_simulated(const char *text, struct sonde_sampler_options options)
{
	options.flags |= SONDE_RING_PER_THREAD;
	options.sample_type = options.sample_type ?: PERF_SAMPLE_IP;
	options.period = options.ring_size = 1;
	kernel.refreshes = 0;
	start(text, options);
}

TEST(a_simulated_6_16_or_6_17_never_gets_a_refresh_of_a_clock)
{
	const struct {
		const char *release, *event;
		bool is_safe;
	} cases[] = {
		{ "6.16.0-rc1", "cpu-clock" },	  { "6.17.13+deb14-amd64", "cpu-clock" },
		{ "6.17", "task-clock" },	  { "6.16.0", "page-faults", true },
		{ "6.15.9", "cpu-clock", true },  { "6.18.0", "cpu-clock", true },
		{ "6.1.160", "cpu-clock", true }, { "5.16.0", "cpu-clock", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		kernel.release = cases[i].release;
		start_simulated(cases[i].event, OPTIONS(.stop_after = 3));
		for (int round = 0; round < 2; round++) {
			sonde_sampler_enable(sampler);
			for (int sample = 0; sample < 3; sample++)
				assert_true(write_record(PERF_RECORD_SAMPLE, &(uint64_t){ 0 }, 1));
			assert_int_equal(reasons_within(0), SONDE_WAKE_STOPPED);
			assert_int_equal(drain_samples(), 3);
			assert_true(cases[i].is_safe || !kernel.is_enabled);
		}
		assert_int_equal(kernel.refreshes, cases[i].is_safe ? 2 : 0);
		finish(NULL);
	}
}

TEST(simulated_cpus_refuse_what_needs_a_task)
{
	const struct sonde_sampler_options cases[] = { OPTIONS(SONDE_INHERIT),
						       OPTIONS(SONDE_RING_PER_THREAD),
						       OPTIONS(SONDE_ENABLE_ON_EXEC),
						       OPTIONS(.delivery = SONDE_BY_TRAP) };
	struct sonde_target cpus = { sizeof cpus, SONDE_TARGET_CPUS };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(try_new("page-faults", &cases[i]));

		struct sonde_error *error = sonde_sampler_attach(sampler, &cpus);

		assert_non_null(error);
		assert_non_null(strstr(sonde_error_message(error), "need a thread or process"));
		sonde_error_free(error);
		finish(NULL);
	}
}

static uint8_t trace_byte(uint64_t position)
{
	return (uint8_t)(position % 251);
}

/* As a driver does: it commits what fits, and is disabled if that is not all. */
static void write_trace(size_t size)
{
	uint64_t head = kernel.control->aux_head;
	uint64_t fits = MIN(size, kernel.aux_size - (head - kernel.control->aux_tail));

	assert_true(kernel.is_enabled);
	for (uint64_t at = head; at < head + fits; at++)
		kernel.aux[at % kernel.aux_size] = trace_byte(at);
	write_record(PERF_RECORD_AUX,
		     (uint64_t[]){ head, fits, fits < size ? PERF_AUX_FLAG_TRUNCATED : 0 }, 3);
	kernel.control->aux_head = head + fits;
	kernel.is_enabled = fits == size;
}

struct trace {
	uint64_t position, wraps;
};

static bool check_trace(void *context, const struct sonde_record *record)
{
	struct trace *trace = context;

	trace->wraps += record->aux[1].size != 0;
	for (size_t part = 0; part < 2; part++)
		for (size_t i = 0; i < record->aux[part].size; i++)
			assert_int_equal(((const uint8_t *)record->aux[part].data)[i],
					 trace_byte(trace->position++));
	return true;
}

TEST(simulated_aux_data_wraps_and_wakes_at_its_watermark)
{
	struct trace trace = { 0 };

	start_simulated("dummy", OPTIONS(.aux_size = 1, .wakeup_aux_bytes = 1000));
	assert_int_equal(kernel.attr.aux_watermark, 1000);
	for (uint64_t end = 300; end < 5 * kernel.aux_size + 300; end += 300) {
		bool reaches_mark = end % 1000 < 300;

		write_trace(300);
		assert_int_equal(!!(reasons_within(0) & SONDE_WAKE_AUX), reaches_mark);
		if (reaches_mark)
			sonde_sampler_drain(sampler, check_trace, &trace);
	}
	sonde_sampler_flush(sampler, check_trace, &trace);
	assert_int_equal(trace.position, kernel.control->aux_head);
	assert_int_equal(trace.wraps, 5);
}

TEST(a_simulated_truncation_wakes_and_the_drain_enables_again)
{
	struct trace trace = { 0 };

	start_simulated("dummy", OPTIONS(.aux_size = 1));
	for (int is_wanted = 1; is_wanted >= 0; is_wanted--) {
		write_trace(kernel.aux_size + 1);
		assert_int_equal(reasons_within(0), SONDE_WAKE_AUX);
		if (!is_wanted)
			sonde_sampler_disable(sampler);
		sonde_sampler_drain(sampler, check_trace, &trace);
		assert_int_equal(kernel.is_enabled, is_wanted);
		assert_int_equal(reasons_within(0), 0);
	}
	assert_int_equal(trace.position, 2 * kernel.aux_size);
}

TEST(simulated_aux_data_whose_record_is_lost_is_skipped)
{
	start_simulated("dummy", OPTIONS(.aux_size = 1));
	while (write_record(PERF_RECORD_SAMPLE, &(uint64_t){ 0 }, 1))
		continue;
	write_trace(kernel.aux_size + 1);
	drain_samples();
	assert_int_equal(reasons_within(0), 0);

	struct trace trace = { kernel.aux_size };

	write_trace(100);
	sonde_sampler_drain(sampler, check_trace, &trace);
	assert_int_equal(trace.position, kernel.aux_size + 100);
}

enum {
	MAX_WORDS = 500, /* nearly the whole of the smallest ring */
};

/* Mostly runs of samples, for the fast path, between other records of any size. */
static size_t words_in(uint64_t number)
{
	size_t dice = hash_to_bits(number, 16);

	return dice % 4096 == 0 ? MAX_WORDS - dice / 4096 : dice % 4 ? 2 : 1 + dice / 4 % 13;
}

static uint64_t word_of(uint64_t number, size_t index)
{
	return number * MAX_WORDS + index;
}

static struct {
	uint64_t records, damaged;
} lapped;

static bool check_lapped(void *unused, const struct sonde_record *record)
{
	const uint64_t *words = (const void *)(record->header + 1);
	uint64_t number = lapped.records++;
	size_t count = words_in(number);
	bool is_whole = record->header->size == 8 * (count + 1);

	(void)unused;
	for (size_t i = 0; is_whole && i < count; i++)
		is_whole = words[i] == word_of(number, i);
	if (is_whole && record->header->type == PERF_RECORD_SAMPLE)
		is_whole = record->sample.ip == words[0] && record->sample.address == words[1];
	lapped.damaged += !is_whole;
	return true;
}

static size_t drain_lapped(void)
{
	return sonde_sampler_drain(sampler, check_lapped, NULL);
}

/* A loaded machine may not run the reader for a long time. Then the producer stands in for it. */
static void await_reader(void)
{
	uint64_t tail = __atomic_load_n(&kernel.control->data_tail, __ATOMIC_RELAXED);

	for (int i = 0; i < 2000; i++)
		if (__atomic_load_n(&kernel.control->data_tail, __ATOMIC_RELAXED) != tail)
			return;
	if (!drain_lapped())
		sched_yield();
}

static void *produce(void *is_done)
{
	uint64_t words[MAX_WORDS];

	for (uint64_t number = 0; number < LAPPING_RECORDS; number++) {
		size_t count = words_in(number);

		for (size_t i = 0; i < count; i++)
			words[i] = word_of(number, i);
		while (!write_record(count == 2 ? PERF_RECORD_SAMPLE : PERF_RECORD_KSYMBOL, words,
				     count))
			await_reader();
	}
	__atomic_store_n((bool *)is_done, true, __ATOMIC_RELEASE);
	return NULL;
}

TEST(a_simulated_page_is_lapped_with_no_torn_or_doubled_record)
{
	bool is_done = false;

	start_simulated("page-faults", OPTIONS(.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR));

	pthread_t producer = spawn(produce, &is_done);

	while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
		if (!drain_lapped())
			sched_yield();
	pthread_join(producer, NULL);
	drain_lapped();
	assert_int_equal(lapped.damaged, 0);
	assert_int_equal(lapped.records, LAPPING_RECORDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SAMPLER_TEST(a_simulated_6_16_or_6_17_never_gets_a_refresh_of_a_clock),
		SAMPLER_TEST(simulated_cpus_refuse_what_needs_a_task),
		SAMPLER_TEST(simulated_aux_data_wraps_and_wakes_at_its_watermark),
		SAMPLER_TEST(a_simulated_truncation_wakes_and_the_drain_enables_again),
		SAMPLER_TEST(simulated_aux_data_whose_record_is_lost_is_skipped),
		SAMPLER_TEST(a_simulated_page_is_lapped_with_no_torn_or_doubled_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
