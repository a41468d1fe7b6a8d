/* What samplers deliver, on the real kernel. test_examples.py also runs this in a guest. */
#include <sys/wait.h>

#include "sampling.h"

static uint64_t page_capacity(void)
{
	return (uint64_t)getpagesize() / SAMPLE_SIZE - 1; /* a ring never fills completely */
}

TEST(a_loss_at_the_very_end_is_counted)
{
	watch(OPTIONS(.ring_size = 1));
	hit(page_capacity() + 45);

	struct sonde_sampler_totals totals = finish(NULL);

	assert_int_equal(totals.delivered, page_capacity());
	assert_int_equal(totals.lost, 45);
}

TEST(delivered_plus_lost_is_what_page_faults_generate)
{
	struct haul haul = { 0 };
	uint64_t seed = 1;

	start("page-faults:u", OPTIONS(.period = 1, .ring_size = 1));
	for (int round = 0; round < 20; round++) {
		sonde_sampler_drain(sampler, gather, &haul);
		fault(random_below(&seed, 4 * page_capacity()));
	}

	struct sonde_sampler_totals totals = finish(&haul);

	assert_true(totals.lost > 0);
	assert_int_equal(totals.delivered, haul.samples);
	assert_int_equal(totals.delivered + totals.lost, totals.count);
}

/* The timer is often late by more than so short a period. */
TEST(a_clock_loses_samples_only_to_a_full_ring)
{
	struct sonde_sampler_totals now = { sizeof now };

	start("cpu-clock:u", OPTIONS(.period = NS_PER_MS / 20, .ring_size = KiB(256)));
	while (!now.lost && now.count < PATIENCE_MS * NS_PER_MS) {
		for (volatile int turn = 0; turn < 100000; turn++)
			continue;
		sonde_sampler_get_totals(sampler, &now);
	}
	assert_true(now.lost > 0);
	assert_true(finish(NULL).delivered * SAMPLE_SIZE > KiB(128));
}

TEST(what_nobody_takes_at_closing_is_lost)
{
	watch(OPTIONS());
	hit(10);

	struct sonde_sampler_totals totals = finish(&(struct haul){ .stop_at = 4 });

	assert_int_equal(totals.delivered, 4);
	assert_int_equal(totals.lost, 6);
}

TEST(drains_flushes_and_closing_deliver_each_sample_once)
{
	struct haul haul = { .stop_at = 4 };

	watch(OPTIONS(.wakeup_samples = 1000));
	hit(10);
	assert_int_equal(sonde_sampler_drain(sampler, gather, &haul), 4);
	assert_int_equal(sonde_sampler_flush(sampler, gather, &haul), 6);
	assert_int_equal(sonde_sampler_flush(sampler, gather, &haul), 0);
	hit(5);
	sonde_sampler_disable(sampler);
	hit(100);
	assert_int_equal(finish(&haul).delivered, 15);
	assert_int_equal(haul.samples, 15);
	assert_int_equal(haul.out_of_order, 0);
}

static volatile size_t nested_records;

static void drain_in_handler(int number)
{
	(void)number;
	hit(2);
	nested_records += drain_samples();
}

static bool gather_and_interrupt(void *context, const struct sonde_record *record)
{
	if (((struct haul *)context)->samples % 10 == 3)
		raise(SIGUSR1);
	errno = EDOM;
	return gather(context, record);
}

TEST(an_interrupted_drain_takes_over_the_handlers_work)
{
	struct haul haul = { 0 };

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = drain_in_handler }, NULL);
	watch(OPTIONS());
	hit(20); /* the 4th, 14th and 24th samples add two each */
	errno = ERANGE;
	assert_int_equal(sonde_sampler_drain(sampler, gather_and_interrupt, &haul), 26);
	assert_int_equal(errno, ERANGE);
	assert_int_equal(nested_records, 0);
	assert_int_equal(haul.out_of_order, 0);
}

static bool is_inert(void)
{
	struct haul haul = { 0 };
	unsigned reasons;

	hit(50);
	sonde_sampler_disable(sampler);
	sonde_sampler_drain(sampler, gather, &haul);
	sonde_sampler_flush(sampler, gather, &haul);
	sonde_sampler_snapshot(sampler, gather, &haul);

	bool refuses = failed(sonde_sampler_wait(sampler, 0, &reasons)) &&
		       failed(sonde_sampler_attach(sampler, NULL)) && sonde_sampler_fd(sampler) < 0;

	finish(&haul);
	return refuses && !haul.samples;
}

static void assert_succeeds(pid_t child)
{
	int status;

	assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	assert_int_equal(status, 0);
}

static void check_fork(enum sonde_delivery delivery)
{
	watch(OPTIONS(.wakeup_samples = 10, .delivery = delivery));
	hit(6);

	pid_t child = fork();

	if (child == 0)
		_exit(!is_inert());
	assert_succeeds(child);
	hit(4);
}

TEST(the_child_of_a_fork_takes_nothing_and_stops_nothing)
{
	struct timespec patience = timespec_of(PATIENCE_MS * NS_PER_MS);
	sigset_t sigio;

	check_fork(SONDE_BY_WAIT);
	assert_true(was_prompted());
	assert_int_equal(finish(NULL).delivered, 10);

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	sigprocmask(SIG_BLOCK, &sigio, NULL);
	check_fork(SONDE_BY_SIGNAL);
	assert_int_equal(sigtimedwait(&sigio, NULL, &patience), SIGIO);
	assert_int_equal(finish(NULL).delivered, 10);
}

/* Eight processes, none of which waits for its children. */
static void run_tree(void)
{
	raise(SIGSTOP);
	for (int level = 0; level < 3; level++)
		if (fork() == 0)
			usleep(5000);
	hit(25);
	_exit(0);
}

TEST(a_process_tree_is_followed_until_its_last_orphan_exits)
{
	struct haul haul = { 0 };

	assert_available(try_new(breakpoint(), &OPTIONS(SONDE_INHERIT)));

	pid_t root = fork();

	if (root == 0)
		run_tree();
	waitpid(root, NULL, WUNTRACED);
	attach_and_enable(SONDE_TARGET_PROCESS, root);
	kill(root, SIGCONT);
	assert_int_equal(reasons_within(PATIENCE_MS), SONDE_WAKE_ENDED);
	assert_int_equal(finish(&haul).count, 8 * 25);
	assert_int_equal(haul.samples, 8 * 25);
	assert_int_equal(haul.forks, 7);
	assert_int_equal(haul.exits, 8);
	assert_succeeds(root);
}

static void hop_between_cpus(void)
{
	if (move_to_cpu(0) == move_to_cpu(1)) {
		print_message("this needs two CPUs\n");
		skip();
	}
	for (size_t i = 0; i < 20; i++) {
		move_to_cpu(i);
		hit(1 + i % 4);
	}
}

TEST(rings_are_merged_by_time_if_asked)
{
	for (int is_ordered = 0; is_ordered <= 1; is_ordered++) {
		struct haul haul = { .stop_at = 17 };

		start(breakpoint(), OPTIONS(is_ordered ? SONDE_ORDERED : 0));
		hop_between_cpus();
		assert_int_equal(sonde_sampler_drain(sampler, gather, &haul), 17);
		finish(&haul);
		assert_int_equal(haul.samples, 50);
		assert_int_equal(haul.out_of_order == 0, is_ordered);
	}
}

TEST(events_whose_times_lie_in_different_places_are_merged)
{
	struct sonde_events *events;
	struct haul haul = { 0 };

	assert_ok(sonde_events_new(&events));
	assert_ok(sonde_events_add(events, "dummy:u"));
	assert_ok(sonde_events_add(events, breakpoint()));
	sonde_events_edit(events, 1)->sample_type |= PERF_SAMPLE_IP;

	struct sonde_error *error = sonde_sampler_new(
		events, &OPTIONS(SONDE_ORDERED, .sample_type = PERF_SAMPLE_TID), &sampler);

	sonde_events_free(events);
	assert_available(error);
	attach_and_enable(SONDE_TARGET_THREAD, 0);
	hop_between_cpus();
	assert_int_equal(finish(&haul).delivered, 50);
	assert_int_equal(haul.out_of_order, 0);
}

TEST(a_snapshot_has_the_newest_samples_oldest_first)
{
	struct haul early = { 0 }, late = { 0 };

	watch(OPTIONS(SONDE_OVERWRITE, .ring_size = 1));
	hit(10);
	assert_int_equal(drain_samples(), 0);
	assert_int_equal(sonde_sampler_snapshot(sampler, gather, &early), 10);
	assert_int_equal(sonde_sampler_snapshot(sampler, gather, &early), 0);
	hit(5 * page_capacity());
	assert_int_equal(reasons_within(0), 0);
	assert_int_equal(sonde_sampler_snapshot(sampler, gather, &late), page_capacity() + 1);
	assert_true(late.first_time > early.last_time);
	hit(3);
	assert_int_equal(finish(&late).lost, 0);
	assert_int_equal(late.samples, page_capacity() + 4);
	assert_int_equal(early.out_of_order + late.out_of_order, 0);
}

TEST(a_snapshot_goes_on_from_one_that_was_stopped)
{
	struct haul haul = { .stop_at = 4 };

	watch(OPTIONS(SONDE_OVERWRITE));
	hit(10);
	assert_int_equal(sonde_sampler_snapshot(sampler, gather, &haul), 4);
	hit(10);
	assert_int_equal(finish(&haul).delivered, 20);
	assert_int_equal(haul.out_of_order, 0);
}

static void *do_nothing(void *nothing)
{
	return nothing;
}

TEST(samples_do_not_overwrite_what_is_tracked)
{
	struct haul haul = { 0 };

	watch(OPTIONS(SONDE_OVERWRITE | SONDE_TRACK_TASKS, .ring_size = 1));
	pthread_join(spawn(do_nothing, NULL), NULL);
	hit(3 * page_capacity());
	finish(&haul);
	assert_int_equal(haul.forks, 1);
	assert_int_equal(haul.samples, page_capacity() + 1);
}

static bool compare_with_decoder(void *mismatches, const struct sonde_record *record)
{
	const struct sonde_sample *ours = &record->sample;
	struct sonde_sample decoded;

	assert_ok(sonde_sample_decode(sonde_events_attr(sonde_sampler_events(sampler), 0),
				      record->header, &decoded));
#define DIFFERS(field) (ours->field != decoded.field)
	*(int *)mismatches += DIFFERS(id) || DIFFERS(stream_id) || DIFFERS(time) || DIFFERS(pid) ||
			      DIFFERS(tid) || DIFFERS(cpu) || DIFFERS(ip) || DIFFERS(address) ||
			      DIFFERS(period) || DIFFERS(chain) || DIFFERS(weight) ||
			      DIFFERS(data_source) || DIFFERS(transaction) ||
			      DIFFERS(data_page_size) || DIFFERS(code_page_size);
	return true;
}

static bool compare_batch(void *mismatches, const struct sonde_record *const *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		compare_with_decoder(mismatches, records[i]);
	return true;
}

TEST(the_fast_path_agrees_with_the_decoder)
{
	const uint64_t fields =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
		PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_STREAM_ID |
		PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_IDENTIFIER |
		PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	uint64_t seed = 7;
	int mismatches = 0;

	for (size_t i = 0; i < 40; i++) {
		uint64_t type = (next_random(&seed) & fields) | (i % 8 ? 0 : PERF_SAMPLE_CALLCHAIN);
		size_t records = 0;

		start("page-faults:u", OPTIONS(SONDE_RING_PER_THREAD, .period = 1,
					       .sample_type = type, .ring_size = KiB(16)));
		for (int round = 0; round < 4; round++) {
			fault(40);
			records += sonde_sampler_drain(sampler, compare_with_decoder, &mismatches);
			fault(40);
			records += sonde_sampler_drain_batches(sampler, compare_batch, &mismatches);
		}
		finish(NULL);
		assert_true(records >= 320);
		assert_int_equal(mismatches, 0);
	}
}

static void assert_refused(const void *options, int code, const char *words)
{
	struct sonde_error *error = try_new("page-faults:u", options);

	assert_non_null(error);
	assert_null(sampler);
	if (!strstr(sonde_error_message(error), words))
		fail_msg("'%s' lacks '%s'", sonde_error_message(error), words);
	assert_int_equal(sonde_error_code(error), code);
	sonde_error_free(error);
}

TEST(options_may_be_smaller_or_larger_than_ours)
{
	struct {
		struct sonde_sampler_options known;
		uint64_t unknown;
	} newer = { { sizeof newer, SONDE_RING_PER_THREAD, .wakeup_samples = 2 } };
	struct sonde_sampler_options older = newer.known;

	older.size = offsetof(struct sonde_sampler_options, wakeup_samples);
	for (int is_newer = 0; is_newer <= 1; is_newer++) {
		assert_available(try_new(breakpoint(), is_newer ? (void *)&newer : &older));
		attach_and_enable(SONDE_TARGET_THREAD, 0);
		hit(2);
		assert_int_equal(reasons_within(0), is_newer ? SONDE_WAKE_SAMPLES : 0);
		finish(NULL);
	}
	newer.unknown = 1;
	assert_refused(&newer, E2BIG, "newer libsonde");
	assert_refused(&(struct sonde_sampler_options){ 0 }, EINVAL, "their size");
}

TEST(totals_may_be_smaller_or_larger_than_ours)
{
	struct sonde_sampler_totals older = { offsetof(struct sonde_sampler_totals, lost),
					      .lost = 99 };
	struct {
		struct sonde_sampler_totals known;
		uint64_t unknown;
	} newer = { { sizeof newer }, 99 };

	watch(OPTIONS());
	hit(3);
	drain_samples();
	sonde_sampler_get_totals(sampler, &older);
	sonde_sampler_get_totals(sampler, &newer.known);
	assert_int_equal(older.delivered, 3);
	assert_int_equal(older.lost, 99);
	assert_int_equal(newer.known.count, 3);
	assert_int_equal(newer.unknown, 0);
}

TEST(impossible_options_are_refused)
{
	const struct {
		struct sonde_sampler_options options;
		const char *words;
	} cases[] = {
		{ OPTIONS(BIT(40)), "unknown" },
		{ OPTIONS(.delivery = SONDE_BY_TRAP + 1), "unknown" },
		{ OPTIONS(.period = 1, .frequency = 1), "both set the rate" },
		{ OPTIONS(SONDE_RING_PER_THREAD | SONDE_INHERIT), "own ring" },
		{ OPTIONS(SONDE_RING_PER_THREAD, .cpus = "0"), "own ring" },
		{ OPTIONS(.ring_size = SIZE_MAX), "at most 1 GiB" },
		{ OPTIONS(.aux_size = SIZE_MAX), "at most 1 GiB" },
		{ OPTIONS(.ring_size = KiB(64), .wakeup_bytes = KiB(32) + 1), "above half" },
		{ OPTIONS(.aux_size = KiB(64), .wakeup_aux_bytes = KiB(32) + 1), "above half" },
		{ OPTIONS(SONDE_OVERWRITE, .wakeup_samples = 1), "overwritten" },
		{ OPTIONS(SONDE_OVERWRITE, .stop_after = 1), "overwritten" },
		{ OPTIONS(SONDE_OVERWRITE, .aux_size = 1), "overwritten" },
		{ OPTIONS(.aux_size = 1, .wakeup_samples = 1, .wakeup_bytes = 1), "not both" },
		{ OPTIONS(.aux_size = 1, .wakeup_bytes = 1, .stop_after = 1), "not both" },
		{ OPTIONS(.wakeup_samples = 2, .delivery = SONDE_BY_TRAP), "every overflow" },
		{ OPTIONS(.wakeup_bytes = 1, .delivery = SONDE_BY_TRAP), "every overflow" },
		{ OPTIONS(.max_latency_ns = 1, .delivery = SONDE_BY_TRAP), "every overflow" },
		{ OPTIONS(SONDE_ENABLE_ON_EXEC, .delivery = SONDE_BY_TRAP), "exec removes" },
		{ OPTIONS(SONDE_TRACK_ON_EXEC, .delivery = SONDE_BY_TRAP), "exec removes" },
		{ OPTIONS(.signal = -1), "no such signal" },
		{ OPTIONS(.signal = SIGRTMAX + 1), "no such signal" },
		{ OPTIONS(.signal_thread = getppid()), "no thread of this process" },
		{ OPTIONS(.signal_thread = (int64_t)BIT(32) + gettid()),
		  "no thread of this process" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(&cases[i].options, EINVAL, cases[i].words);
	assert_refused(&OPTIONS(.cpus = "1023"), ENODEV, "CPU 1023 is offline");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SAMPLER_TEST(a_loss_at_the_very_end_is_counted),
		SAMPLER_TEST(delivered_plus_lost_is_what_page_faults_generate),
		SAMPLER_TEST(a_clock_loses_samples_only_to_a_full_ring),
		SAMPLER_TEST(what_nobody_takes_at_closing_is_lost),
		SAMPLER_TEST(drains_flushes_and_closing_deliver_each_sample_once),
		SAMPLER_TEST(an_interrupted_drain_takes_over_the_handlers_work),
		SAMPLER_TEST(the_child_of_a_fork_takes_nothing_and_stops_nothing),
		SAMPLER_TEST(a_process_tree_is_followed_until_its_last_orphan_exits),
		SAMPLER_TEST(rings_are_merged_by_time_if_asked),
		SAMPLER_TEST(events_whose_times_lie_in_different_places_are_merged),
		SAMPLER_TEST(a_snapshot_has_the_newest_samples_oldest_first),
		SAMPLER_TEST(a_snapshot_goes_on_from_one_that_was_stopped),
		SAMPLER_TEST(samples_do_not_overwrite_what_is_tracked),
		SAMPLER_TEST(the_fast_path_agrees_with_the_decoder),
		SAMPLER_TEST(options_may_be_smaller_or_larger_than_ours),
		SAMPLER_TEST(totals_may_be_smaller_or_larger_than_ours),
		SAMPLER_TEST(impossible_options_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
