/* What needs a PMU, against simulated ones: rdpmc's arithmetic, multiplexing and ratios. */
#include "kernel/counter.h"
#include "kernel/counter_page.h"
#include "kernel/syscalls.h"
#include "output/counts.h"
#include "support.h"

static struct perf_event_mmap_page page;
static uint64_t registers[4], clock_cycles;
static bool is_preempted;

static uint64_t simulated_counter(uint32_t number)
{
	uint64_t value = registers[number];

	if (is_preempted) { /* the event comes back in another register, with a new offset */
		is_preempted = false;
		page.lock += 2;
		page.index = 1;
		page.offset = 7000;
	}
	return value;
}

static uint64_t simulated_clock(void)
{
	return clock_cycles;
}

static const struct pmu_registers simulated_cpu = { simulated_counter, simulated_clock };

static void reset_page(void)
{
	page = (struct perf_event_mmap_page){ .index = 3, .pmc_width = 48 };
	page.cap_user_rdpmc = page.cap_user_time = 1;
}

static struct counter read_page(void)
{
	struct counter reading;

	assert_true(counter_page_read(&page, &simulated_cpu, &reading));
	return reading;
}

/* The kernel loads a register with minus its period, so that it counts up through zero. */
TEST(simulated_registers_of_each_width_count_through_zero)
{
	reset_page();
	page.offset = 5000 + 100;
	for (page.pmc_width = 32; page.pmc_width <= 64; page.pmc_width += 8)
		for (uint64_t events = 0; events < 200; events++) {
			registers[2] = (events - 100) & UINT64_MAX >> (64 - page.pmc_width);
			assert_int_equal(read_page().value, 5000 + events);
		}
}

TEST(a_simulated_preemption_repeats_the_read)
{
	reset_page();
	registers[0] = 5;
	registers[2] = 99;
	is_preempted = true;
	assert_int_equal(read_page().value, 7005);
}

TEST(a_simulated_clock_brings_the_times_up_to_date)
{
	reset_page();
	page.time_enabled = 9000;
	page.time_running = 3000;
	page.time_mult = 1 << 29; /* 4 GHz */
	page.time_shift = 31;
	page.time_offset = -BIT(54); /* after 200 days, when a plain product overflows */
	clock_cycles = BIT(56) + 2000;
	assert_int_equal(read_page().time_enabled, 9500);
	assert_int_equal(read_page().time_running, 3500);

	page.cap_user_time_short = 1; /* a clock of 56 bits, which has just wrapped */
	page.time_cycles = BIT(56) - 40;
	page.time_mask = BIT(56) - 1;
	clock_cycles = 2000;
	assert_int_equal(read_page().time_enabled, 9500);
}

TEST(a_simulated_page_can_leave_it_to_read)
{
	for (int lack = 0; lack < 3; lack++) {
		struct counter reading;

		reset_page();
		page.index = lack != 0;
		page.cap_user_rdpmc = lack != 1;
		page.cap_user_time = lack != 2;
		assert_false(counter_page_read(&page, &simulated_cpu, &reading));
	}
}

TEST(scaling_does_not_overflow)
{
	assert_int_equal(count_scale(1000, 300, 100), 3000);
	assert_int_equal(count_scale(1000, 100, 101), 1000);
	assert_int_equal(count_scale(0, 100, 0), 0);
	assert_int_equal(count_scale(BIT(60) + 1, 3 * BIT(50), BIT(50)), 3 * BIT(60) + 3);
	assert_int_equal(count_scale(BIT(63), 4, 1), UINT64_MAX);
}

/* A simulated kernel, linked in place of syscalls.c. A descriptor is an index into this. */
static const struct {
	uint32_t type, config;
	uint64_t value, percent_running;
} simulated_events[] = {
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, NS_PER_S, 100 },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1500000000, 50 },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 1125000000, 25 },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 800000000, 100 },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 10000000, 100 },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0, 0 },
	{ PERF_TYPE_HW_CACHE, 0, 2000, 100 },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_RESULT_MISS << 16, 100, 100 },
};

static int reads_that_race_a_fork;

int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags)
{
	(void)tid, (void)cpu, (void)group_fd, (void)flags;
	for (size_t i = 0; i < ARRAY_SIZE(simulated_events); i++)
		if (simulated_events[i].type == attr->type &&
		    simulated_events[i].config == attr->config)
			return (int)i;
	errno = ENOENT;
	return -1;
}

ssize_t sys_event_read(int fd, void *bytes, size_t size)
{
	uint64_t group[] = { 1, NS_PER_S, NS_PER_S / 100 * simulated_events[fd].percent_running,
			     simulated_events[fd].value };

	if (reads_that_race_a_fork) {
		reads_that_race_a_fork--;
		errno = ECHILD;
		return -1;
	}
	memcpy(bytes, group, MIN(size, sizeof group));
	return sizeof group;
}

int sys_event_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	(void)fd, (void)request, (void)argument;
	return 0;
}

void *sys_event_map_part(int fd, size_t offset, size_t size, int protection)
{
	(void)fd, (void)offset, (void)size, (void)protection;
	return NULL;
}

void sys_event_unmap(void *map, size_t size)
{
	(void)map, (void)size;
}

void sys_event_close(int fd)
{
	(void)fd;
}

/* Of a run that lasts two seconds. */
static void put_simulated(struct buffer *out, const char *text, const char *separator)
{
	struct sonde_counter_options options = { sizeof options, SONDE_COUNT_SKIP_UNSUPPORTED };
	CLEANUP(events_clear) struct sonde_events events = { 0 };
	CLEANUP(tally_clear) struct tally tally = { 0 };
	struct sonde_counter *counter;

	setenv("SYSFS_PATH", "/nonexistent", true); /* this machine might be a hybrid */
	assert_ok(sonde_events_add(&events, text));
	assert_ok(sonde_counter_new(&events, &options, &counter));
	assert_ok(sonde_counter_attach(counter, NULL));
	reads_that_race_a_fork = 2;
	assert_ok(sonde_counter_read(counter));
	assert_ok(tally_add(&tally, &(struct lap){ counter, .length = 2 * NS_PER_S }));
	put_counts(out, &tally, &(struct counts_style){ separator },
		   &(struct counting_options){ 0 });
	sonde_counter_close(counter);
}

TEST(simulated_multiplexing_is_scaled_before_ratios_are_taken)
{
	AUTO_BUFFER struct buffer out = { 0 };

	put_simulated(&out,
		      "task-clock,cycles,instructions,instructions:u,branches,branch-misses,"
		      "cache-misses,bus-cycles,L1-dcache-loads,L1-dcache-load-misses",
		      ",");
	assert_string_equal(buffer_text(&out),
			    "1000.00,msec,task-clock,1000000000,100.00,0.500,CPUs utilized\n"
			    "3000000000,,cycles,500000000,50.00,3.000,GHz\n"
			    "4500000000,,instructions,250000000,25.00,1.50,insn per cycle\n"
			    "4500000000,,instructions:u,250000000,25.00,,\n"
			    "800000000,,branches,1000000000,100.00,800.000,M/sec\n"
			    "10000000,,branch-misses,1000000000,100.00,1.25,of all branches\n"
			    "<not counted>,,cache-misses,0,0.00,,\n"
			    "<not supported>,,bus-cycles,0,100.00,,\n"
			    "2000,,L1-dcache-loads,1000000000,100.00,2.000,K/sec\n"
			    "100,,L1-dcache-load-misses,1000000000,100.00,5.00,"
			    "of all L1-dcache accesses\n");
}

TEST(simulated_multiplexing_shows_in_the_table)
{
	AUTO_BUFFER struct buffer out = { 0 };

	put_simulated(&out, "cycles,instructions,branches,branch-misses", NULL);
	assert_non_null(
		strstr(buffer_text(&out), "#    1.50  insn per cycle           (25.00%)\n"));
	assert_non_null(strstr(buffer_text(&out), "#    1.25% of all branches        \n"));
}

TEST(the_spread_is_the_standard_error_of_the_mean)
{
	struct series series = { 0 };

	for (int i = 0; i < 5; i++) /* their variance is 45 */
		series_add(&series, i ? 97 : 112);
	assert_float_equal(series.mean, 100, 1e-4);
	assert_float_equal(series_error_percent(&series), 3, 1e-4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(simulated_registers_of_each_width_count_through_zero),
		cmocka_unit_test(a_simulated_preemption_repeats_the_read),
		cmocka_unit_test(a_simulated_clock_brings_the_times_up_to_date),
		cmocka_unit_test(a_simulated_page_can_leave_it_to_read),
		cmocka_unit_test(scaling_does_not_overflow),
		cmocka_unit_test(simulated_multiplexing_is_scaled_before_ratios_are_taken),
		cmocka_unit_test(simulated_multiplexing_shows_in_the_table),
		cmocka_unit_test(the_spread_is_the_standard_error_of_the_mean),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
