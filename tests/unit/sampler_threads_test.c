/* One sampler, used by several threads at once. This also runs under ThreadSanitizer. */
#include "sampling.h"

enum {
	HITS = 5000,
	BURST = 50,
};

/* Not atomic: drains must keep each other out, and ThreadSanitizer sees if they do not. */
static struct haul haul;
static bool is_done;
static int strange_reasons;

static bool goes_on(void)
{
	usleep(50);
	return !__atomic_load_n(&is_done, __ATOMIC_ACQUIRE);
}

static void *keep_draining(void *unused)
{
	while (goes_on())
		sonde_sampler_drain(sampler, gather, &haul);
	return unused;
}

static void *keep_flushing(void *unused)
{
	while (goes_on())
		sonde_sampler_flush(sampler, gather, &haul);
	return unused;
}

static void *keep_waiting(void *unused)
{
	for (unsigned reasons; goes_on();)
		strange_reasons += failed(sonde_sampler_wait(sampler, 1, &reasons)) ||
				   reasons & (SONDE_WAKE_STOPPED | SONDE_WAKE_ENDED);
	return unused;
}

static void *drain_at_signals(void *unused)
{
	struct timespec timeout = timespec_of(NS_PER_MS);
	sigset_t sigio;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	while (goes_on())
		if (sigtimedwait(&sigio, NULL, &timeout) == SIGIO)
			sonde_sampler_drain(sampler, gather, &haul);
	return unused;
}

static uint64_t accounted_for(void)
{
	struct sonde_sampler_totals totals = { sizeof totals };

	sonde_sampler_get_totals(sampler, &totals);
	return totals.delivered + totals.lost;
}

static void race(struct sonde_sampler_options options, void *(*waiter)(void *))
{
	int early_flushes = 0;

	haul = (struct haul){ 0 };
	is_done = false;
	watch(options);

	pthread_t threads[] = { spawn(keep_draining, NULL), spawn(keep_draining, NULL),
				spawn(keep_flushing, NULL), spawn(waiter, NULL) };

	for (uint64_t hits = BURST; hits <= HITS; hits += BURST) {
		hit(BURST);
		if (hits % (UINT64_C(10) * BURST) == 0) {
			sonde_sampler_flush(sampler, gather, &haul);
			early_flushes += accounted_for() != hits;
		}
	}
	__atomic_store_n(&is_done, true, __ATOMIC_RELEASE);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);

	struct sonde_sampler_totals totals = finish(&haul);

	assert_int_equal(haul.samples + totals.lost, HITS);
	assert_int_equal(haul.out_of_order, 0);
	assert_int_equal(early_flushes, 0);
	assert_int_equal(strange_reasons, 0);
}

TEST(drains_flushes_and_a_wait_race)
{
	race(OPTIONS(.ring_size = 1, .wakeup_samples = 7, .max_latency_ns = NS_PER_MS),
	     keep_waiting);
}

TEST(samples_that_are_being_drained_do_not_count_twice_towards_the_stop)
{
	race(OPTIONS(.stop_after = HITS + 1), keep_waiting);
}

TEST(drains_and_flushes_race_with_the_helper_thread)
{
	race(OPTIONS(.ring_size = 1, .wakeup_samples = 7, .max_latency_ns = NS_PER_MS,
		     .delivery = SONDE_BY_SIGNAL),
	     drain_at_signals);
}

TEST(the_helper_thread_is_busy_during_attaching_and_closing)
{
	for (int round = 0; round < 20; round++) {
		watch(OPTIONS(.wakeup_samples = 2, .max_latency_ns = 50000,
			      .delivery = SONDE_BY_SIGNAL));
		hit(20);
		assert_int_equal(finish(NULL).delivered, 20);
	}
}

static bool gather_slowly(void *has_begun, const struct sonde_record *record)
{
	__atomic_store_n((bool *)has_begun, true, __ATOMIC_RELEASE);
	usleep(1000);
	return gather(&haul, record);
}

static void *drain_slowly(void *has_begun)
{
	sonde_sampler_drain(sampler, gather_slowly, has_begun);
	return NULL;
}

TEST(closing_waits_for_a_drain_that_has_begun)
{
	for (int has_handler = 0; has_handler <= 1; has_handler++) {
		bool has_begun = false;

		haul = (struct haul){ 0 };
		watch(OPTIONS());
		hit(20);

		pthread_t thread = spawn(drain_slowly, &has_begun);

		while (!__atomic_load_n(&has_begun, __ATOMIC_ACQUIRE))
			sched_yield();
		sonde_sampler_close(TAKE(sampler), has_handler ? gather : NULL, &haul, NULL);
		assert_int_equal(haul.samples, 20);
		pthread_join(thread, NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SAMPLER_TEST(drains_flushes_and_a_wait_race),
		SAMPLER_TEST(samples_that_are_being_drained_do_not_count_twice_towards_the_stop),
		SAMPLER_TEST(drains_and_flushes_race_with_the_helper_thread),
		SAMPLER_TEST(the_helper_thread_is_busy_during_attaching_and_closing),
		SAMPLER_TEST(closing_waits_for_a_drain_that_has_begun),
	};
	sigset_t sigio;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	sigprocmask(SIG_BLOCK, &sigio, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
