/* When and how samplers wake, on the real kernel. test_examples.py also runs this in a guest. */
#include <sys/epoll.h>
#include <sys/wait.h>

#include "sampling.h"

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

TEST(every_nth_sample_wakes_and_no_other)
{
	watch(OPTIONS(.wakeup_samples = 7));
	for (int i = 1; i <= 100; i++) {
		hit(1);
		assert_int_equal(was_prompted(), i % 7 == 0);
		assert_int_equal(reasons_within(0), i % 7 ? 0 : SONDE_WAKE_SAMPLES);
		if (i % 7 == 0 || i % 10 == 0) /* a drain in between does not move the count */
			drain_samples();
	}
}

TEST(a_reason_holds_until_the_drain)
{
	watch(OPTIONS(.wakeup_samples = 3));
	hit(4);
	assert_int_equal(reasons_within(-1), SONDE_WAKE_SAMPLES);
	assert_int_equal(reasons_within(-1), SONDE_WAKE_SAMPLES);
	assert_int_equal(drain_samples(), 4);
	assert_int_equal(reasons_within(QUIET_MS), 0);
}

TEST(the_kernels_half_ring_wakeups_are_hidden)
{
	int hidden = 0;

	watch(OPTIONS(.ring_size = page_size(), .wakeup_samples = 25));
	for (size_t i = 1; i <= 4 * page_size() / SAMPLE_SIZE; i++) {
		hit(1);
		hidden += was_prompted() && i % 25;
		assert_int_equal(reasons_within(0), i % 25 ? 0 : SONDE_WAKE_SAMPLES);
		if (i % 25 == 0)
			assert_int_equal(drain_samples(), 25);
	}
	assert_in_range(hidden, 6, 8);
}

TEST(a_ring_too_small_for_n_samples_wakes_before_it_loses_any)
{
	size_t samples = 8 * page_size() / SAMPLE_SIZE;

	watch(OPTIONS(.ring_size = page_size(), .wakeup_samples = 1000000));
	for (size_t i = 0; i < samples; i++) {
		hit(1);
		if (was_prompted()) {
			assert_int_equal(reasons_within(0), SONDE_WAKE_FILLING);
			drain_samples();
		}
	}
	assert_int_equal(finish(NULL).delivered, samples);
}

TEST(passing_each_b_bytes_wakes)
{
	watch(OPTIONS(.wakeup_bytes = 4 * SAMPLE_SIZE));
	for (int i = 1; i <= 100; i++) {
		bool passes = i > 1 && i % 4 == 1;

		hit(1);
		assert_int_equal(was_prompted(), passes);
		assert_int_equal(reasons_within(0), passes ? SONDE_WAKE_BYTES : 0);
		if (passes)
			drain_samples();
	}
}

/* Over so many wakeups for samples, the kernel's marks for bytes move by several records. */
TEST(samples_and_bytes_wake_together_when_the_kernel_does)
{
	int for_bytes = 0;

	watch(OPTIONS(.wakeup_samples = 7, .wakeup_bytes = 10 * SAMPLE_SIZE));
	for (int i = 1; i <= 2000; i++) {
		hit(1);

		bool is_prompted = was_prompted();
		unsigned reasons = reasons_within(0);

		assert_int_equal(!!(reasons & SONDE_WAKE_SAMPLES), i % 7 == 0);
		/* A mark that an Nth sample passes by one byte counts for the next sample. */
		if (i % 7 != 1 || is_prompted)
			assert_int_equal(reasons != 0, is_prompted);
		for_bytes += !!(reasons & SONDE_WAKE_BYTES);
		if (reasons)
			drain_samples();
	}
	assert_int_equal(for_bytes, (2000 * SAMPLE_SIZE - 2000 / 7) / (10 * SAMPLE_SIZE));
}

TEST(the_deadline_wakes_for_stranded_records_only)
{
	watch(OPTIONS(.wakeup_samples = 100, .max_latency_ns = 5 * NS_PER_MS));
	for (int round = 0; round < 3; round++) {
		assert_int_equal(reasons_within(QUIET_MS), 0);
		hit(3);
		assert_int_equal(reasons_within(PATIENCE_MS), SONDE_WAKE_DEADLINE);
		assert_int_equal(drain_samples(), 3);
	}
}

TEST(a_distant_deadline_does_not_wake)
{
	watch(OPTIONS(.max_latency_ns = UINT64_MAX));
	hit(3);
	assert_int_equal(reasons_within(QUIET_MS), 0);
}

/* A child that, for each byte written to `orders`, pauses and then hits that many times. */
static pid_t start_child(int *orders)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	pid_t child = fork();

	if (child == 0) {
		close(ends[1]);
		for (uint8_t times; read(ends[0], &times, 1) == 1; hit(times))
			usleep(2000);
		_exit(0);
	}
	close(ends[0]);
	*orders = ends[1];
	return child;
}

static void order(int orders, uint8_t hits)
{
	assert_int_equal(write(orders, &hits, 1), 1);
}

static unsigned block(void)
{
	return reasons_within(-1);
}

static int loop = -1;

static unsigned run_loop(void)
{
	unsigned reasons = 0;

	for (struct epoll_event ready; !reasons; reasons = reasons_within(0))
		assert_int_equal(epoll_wait(loop, &ready, 1, PATIENCE_MS), 1);
	return reasons;
}

static void follow_child(unsigned (*await)(void))
{
	int orders;
	pid_t child = start_child(&orders);

	attach_and_enable(SONDE_TARGET_PROCESS, child);
	for (int round = 0; round < 10; round++) {
		order(orders, 5);
		assert_int_equal(await(), SONDE_WAKE_SAMPLES);
		assert_int_equal(drain_samples(), 5);
	}
	order(orders, 4);
	close(orders);
	assert_int_equal(await(), SONDE_WAKE_ENDED);
	assert_int_equal(drain_samples(), 4);
	assert_int_equal(reasons_within(-1), SONDE_WAKE_ENDED);
	waitpid(child, NULL, 0);
}

TEST(a_blocking_wait_follows_a_child_to_its_end)
{
	assert_available(
		try_new(breakpoint(), &OPTIONS(SONDE_RING_PER_THREAD, .wakeup_samples = 5)));
	follow_child(block);
}

TEST(a_nested_epoll_follows_a_child_to_its_end)
{
	move_to_cpu(1);
	assert_available(try_new(breakpoint(), &OPTIONS(.wakeup_samples = 5)));
	loop = epoll_create1(0);
	epoll_ctl(loop, EPOLL_CTL_ADD, sonde_sampler_fd(sampler), &(struct epoll_event){ EPOLLIN });
	follow_child(run_loop);
	close_descriptor(&loop);
}

static void *make_sampler(void *unused)
{
	(void)unused;
	return try_new(breakpoint(), &OPTIONS(.wakeup_samples = 5));
}

TEST(wakeups_outlive_the_thread_that_made_the_sampler)
{
	void *error;

	pthread_join(spawn(make_sampler, NULL), &error);
	assert_available(error);
	attach_and_enable(SONDE_TARGET_THREAD, 0);
	for (size_t i = 0; i < 4; i++) {
		assert_int_equal(reasons_within(1), 0);
		move_to_cpu(i);
		hit(5);
		assert_true(was_prompted());
		assert_int_equal(drain_samples(), 5);
	}
}

/* main blocks these signals, so that they wait to be taken. */
static bool take_signal(int number, int timeout_ms, siginfo_t *info)
{
	struct timespec timeout = timespec_of((uint64_t)timeout_ms * NS_PER_MS);
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return sigtimedwait(&set, info, &timeout) == number;
}

static void assert_signal(int number, int code)
{
	siginfo_t info;

	assert_true(take_signal(number, PATIENCE_MS, &info));
	assert_int_equal(info.si_code, code);
}

static void assert_no_signal(int number)
{
	assert_false(take_signal(number, QUIET_MS, NULL));
}

static void check_paced_signals(int number, uint32_t every, pid_t thread)
{
	watch(OPTIONS(.wakeup_samples = every, .delivery = SONDE_BY_SIGNAL,
		      .signal = number == SIGIO ? 0 : number, .signal_thread = thread));
	for (int round = 0; round < 2; round++) {
		hit(every - 1);
		assert_no_signal(number);
		hit(1);
		assert_signal(number, POLL_IN);
		assert_int_equal(drain_samples(), every);
	}
	finish(NULL);
	assert_no_signal(number);
}

/* The kernel sends them itself where N is 1. */
TEST(every_nth_sample_signals)
{
	for (uint32_t every = 1; every <= 10; every += 9) {
		check_paced_signals(SIGIO, every, 0);
		check_paced_signals(SIGIO, every, gettid());
		check_paced_signals(SIGRTMIN, every, 0);
		check_paced_signals(SIGRTMIN, every, gettid());
	}
}

TEST(a_burst_queues_one_signal_for_each_n_even_if_it_is_drained)
{
	for (uint32_t every = 1; every <= 10; every += 9) {
		watch(OPTIONS(.wakeup_samples = every, .delivery = SONDE_BY_SIGNAL,
			      .signal = SIGRTMIN));
		hit(105);
		drain_samples();
		hit(104);
		for (uint32_t i = 0; i < 209 / every; i++)
			assert_signal(SIGRTMIN, POLL_IN);
		assert_no_signal(SIGRTMIN);
		finish(NULL);
	}
}

static void *steal_signal(void *was_stolen)
{
	*(bool *)was_stolen = take_signal(SIGRTMIN, 5 * QUIET_MS, NULL);
	return NULL;
}

TEST(a_threads_signal_reaches_no_other)
{
	for (uint32_t every = 1; every <= 2; every++) {
		bool was_stolen;

		watch(OPTIONS(.wakeup_samples = every, .delivery = SONDE_BY_SIGNAL,
			      .signal = SIGRTMIN, .signal_thread = gettid()));
		hit(every);
		pthread_join(spawn(steal_signal, &was_stolen), NULL);
		assert_false(was_stolen);
		assert_signal(SIGRTMIN, POLL_IN);
		finish(NULL);
	}
}

TEST(bytes_and_the_deadline_signal_once_each)
{
	watch(OPTIONS(.wakeup_bytes = 4 * SAMPLE_SIZE, .delivery = SONDE_BY_SIGNAL,
		      .signal = SIGRTMIN));
	hit(4);
	assert_no_signal(SIGRTMIN);
	hit(1);
	assert_signal(SIGRTMIN, POLL_IN);
	hit(3);
	assert_no_signal(SIGRTMIN);
	assert_int_equal(sonde_sampler_fd(sampler), -1);
	assert_fails(sonde_sampler_wait(sampler, 0, &(unsigned){ 0 }));
	finish(NULL);

	watch(OPTIONS(.max_latency_ns = 2 * NS_PER_MS, .delivery = SONDE_BY_SIGNAL,
		      .signal = SIGRTMIN));
	assert_no_signal(SIGRTMIN);
	hit(1);
	assert_signal(SIGRTMIN, POLL_IN);
	assert_no_signal(SIGRTMIN);
}

static volatile sig_atomic_t traps;
static struct sonde_trap last_trap;

static void on_sigtrap(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	traps += sonde_trap_decode(info, &last_trap);
}

TEST(each_overflow_traps_before_the_thread_runs_on)
{
	traps = 0;
	watch(OPTIONS(.period = 3, .delivery = SONDE_BY_TRAP, .trap_data = 0xfeed));
	for (int i = 1; i <= 30; i++) {
		hit(1);
		assert_int_equal(traps, i / 3);
	}
	assert_int_equal(last_trap.data, 0xfeed);
	assert_int_equal(last_trap.address, (uintptr_t)&watched);
	assert_int_equal(last_trap.type, PERF_TYPE_BREAKPOINT);
	assert_false(last_trap.is_late);
	raise(SIGTRAP);
	assert_int_equal(traps, 10);
	assert_int_equal(finish(NULL).delivered, 10);
}

/* The exec takes the handler away, so the new program's first page fault would kill it. */
TEST(an_exec_removes_the_events_that_trap)
{
	int status;

	assert_available(
		try_new("page-faults:u", &OPTIONS(.period = 1, .delivery = SONDE_BY_TRAP)));

	pid_t child = fork();

	if (child == 0) {
		raise(SIGSTOP);
		execlp("true", "true", NULL);
		_exit(1);
	}
	waitpid(child, NULL, WUNTRACED);
	attach_and_enable(SONDE_TARGET_THREAD, child);
	kill(child, SIGCONT);
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
	assert_int_equal(reasons_within(PATIENCE_MS), SONDE_WAKE_ENDED);
	assert_true(drain_samples() > 0);
}

static struct sonde_sampler_totals check_stops(uint64_t flags)
{
	start(breakpoint(), OPTIONS(flags, .stop_after = 5));
	for (int round = 0; round < 3; round++) {
		hit(3);
		assert_int_equal(drain_samples(), 3);
		sonde_sampler_disable(sampler); /* a pause renews nothing */
		sonde_sampler_enable(sampler);
		hit(1);
		assert_int_equal(reasons_within(0), 0);
		hit(11);
		assert_true(was_prompted());
		assert_int_equal(reasons_within(0), SONDE_WAKE_STOPPED);
		assert_int_equal(drain_samples(), 2);
		hit(10);
		assert_int_equal(drain_samples(), 0);
		assert_int_equal(reasons_within(0), SONDE_WAKE_STOPPED);
		sonde_sampler_enable(sampler);
	}
	return finish(NULL);
}

/* Which of the two stops it depends on whether this kernel can restart a breakpoint. */
TEST(a_lone_breakpoint_stops_after_n_and_again)
{
	struct sonde_sampler_totals totals = check_stops(SONDE_RING_PER_THREAD);

	assert_int_equal(totals.delivered, 15);
	assert_int_equal(totals.delivered + totals.lost, totals.count);
}

static void watch_faults(struct sonde_sampler_options options)
{
	options.flags = SONDE_RING_PER_THREAD;
	options.period = 1;
	start("page-faults:u", options);
}

TEST(the_kernel_stops_after_n_and_again)
{
	watch_faults(OPTIONS(.stop_after = 100));
	for (int round = 0; round < 3; round++) {
		sonde_sampler_enable(sampler);
		fault(120);
		assert_true(was_prompted());
		assert_int_equal(reasons_within(0), SONDE_WAKE_STOPPED);
		assert_int_equal(drain_samples(), 100);
	}
	assert_int_equal(finish(NULL).count, 300);
}

TEST(the_clock_stops_after_n_and_again)
{
	start("cpu-clock:u", OPTIONS(SONDE_RING_PER_THREAD, .period = NS_PER_MS, .stop_after = 3));
	for (int round = 0; round < 3; round++) {
		uint64_t deadline = clock_now(CLOCK_MONOTONIC) + PATIENCE_MS * NS_PER_MS;

		sonde_sampler_enable(sampler);
		while (!reasons_within(0) && clock_now(CLOCK_MONOTONIC) < deadline)
			hit(100000);
		assert_int_equal(drain_samples(), 3);
	}
}

TEST(the_drain_stops_after_n_and_counts_the_excess)
{
	struct sonde_sampler_totals totals = check_stops(SONDE_INHERIT);

	assert_int_equal(totals.count, 45);
	assert_int_equal(totals.delivered, 15);
	assert_int_equal(totals.lost, 30);
}

TEST(enabling_before_the_drain_renews_the_limit)
{
	watch_faults(OPTIONS(.stop_after = 50));
	for (int round = 0; round < 3; round++) {
		sonde_sampler_enable(sampler);
		fault(60);
	}
	assert_int_equal(drain_samples(), 150);
	assert_int_equal(finish(NULL).count, 150);
}

TEST(lost_overflows_count_towards_the_stop)
{
	uint64_t limit = 2 * page_size() / SAMPLE_SIZE;

	watch_faults(OPTIONS(.ring_size = page_size(), .stop_after = limit));
	for (int round = 0; round < 2; round++) {
		sonde_sampler_enable(sampler);
		fault(limit + 10);
		drain_samples();
		assert_int_equal(reasons_within(0), SONDE_WAKE_STOPPED);
	}

	struct sonde_sampler_totals totals = finish(NULL);

	assert_int_equal(totals.count, 2 * limit);
	assert_int_equal(totals.delivered + totals.lost, 2 * limit);
}

TEST(a_stop_signals_once)
{
	start(breakpoint(), OPTIONS(SONDE_INHERIT, .stop_after = 5, .delivery = SONDE_BY_SIGNAL,
				    .signal = SIGRTMIN));
	for (int round = 0; round < 2; round++) {
		hit(4);
		assert_no_signal(SIGRTMIN);
		hit(1);
		assert_signal(SIGRTMIN, POLL_IN);
		hit(3);
		assert_no_signal(SIGRTMIN);
		assert_int_equal(drain_samples(), 5);
		sonde_sampler_enable(sampler);
	}
}

TEST(the_kernels_own_stop_signals_a_hangup)
{
	watch_faults(OPTIONS(.wakeup_samples = 1, .stop_after = 2, .delivery = SONDE_BY_SIGNAL,
			     .signal = SIGRTMIN));
	fault(5);
	assert_signal(SIGRTMIN, POLL_IN);
	assert_signal(SIGRTMIN, POLL_HUP);
	assert_no_signal(SIGRTMIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SAMPLER_TEST(every_nth_sample_wakes_and_no_other),
		SAMPLER_TEST(a_reason_holds_until_the_drain),
		SAMPLER_TEST(the_kernels_half_ring_wakeups_are_hidden),
		SAMPLER_TEST(a_ring_too_small_for_n_samples_wakes_before_it_loses_any),
		SAMPLER_TEST(passing_each_b_bytes_wakes),
		SAMPLER_TEST(samples_and_bytes_wake_together_when_the_kernel_does),
		SAMPLER_TEST(the_deadline_wakes_for_stranded_records_only),
		SAMPLER_TEST(a_distant_deadline_does_not_wake),
		SAMPLER_TEST(a_blocking_wait_follows_a_child_to_its_end),
		SAMPLER_TEST(a_nested_epoll_follows_a_child_to_its_end),
		SAMPLER_TEST(wakeups_outlive_the_thread_that_made_the_sampler),
		SAMPLER_TEST(every_nth_sample_signals),
		SAMPLER_TEST(a_burst_queues_one_signal_for_each_n_even_if_it_is_drained),
		SAMPLER_TEST(a_threads_signal_reaches_no_other),
		SAMPLER_TEST(bytes_and_the_deadline_signal_once_each),
		SAMPLER_TEST(each_overflow_traps_before_the_thread_runs_on),
		SAMPLER_TEST(an_exec_removes_the_events_that_trap),
		SAMPLER_TEST(a_lone_breakpoint_stops_after_n_and_again),
		SAMPLER_TEST(the_kernel_stops_after_n_and_again),
		SAMPLER_TEST(the_clock_stops_after_n_and_again),
		SAMPLER_TEST(the_drain_stops_after_n_and_counts_the_excess),
		SAMPLER_TEST(enabling_before_the_drain_renews_the_limit),
		SAMPLER_TEST(lost_overflows_count_towards_the_stop),
		SAMPLER_TEST(a_stop_signals_once),
		SAMPLER_TEST(the_kernels_own_stop_signals_a_hangup),
	};
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGIO);
	sigaddset(&blocked, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	sigaction(SIGTRAP,
		  &(struct sigaction){ .sa_sigaction = on_sigtrap, .sa_flags = SA_SIGINFO }, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
