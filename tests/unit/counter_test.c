/* Counters on the real kernel. tests/system/test_stat.py also runs this in a guest. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <sonde/counter.h>

#include "base/file.h"
#include "support.h"

enum {
	SLACK = 200, /* the faults of a fork, or of a thread's start */
};

static void touch(size_t pages)
{
	size_t page = (size_t)getpagesize(), size = pages * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		((volatile char *)memory)[i * page] = 1;
	munmap(memory, size);
}

/* The sanitizers' shadow memory faults too, at most a few times for each page. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define assert_faults(value, pages, slack) assert_in_range(value, pages, 8 * ((pages) + (slack)))
#else
#define assert_faults(value, pages, slack) assert_in_range(value, pages, (pages) + (slack))
#endif

static struct sonde_error *try_new(const char *text, struct sonde_counter_options options,
				   struct sonde_counter **counter)
{
	struct sonde_events *events;

	options.size = sizeof options;
	assert_ok(sonde_events_new(&events));
	assert_ok(sonde_events_add(events, text));

	struct sonde_error *error = sonde_counter_new(events, &options, counter);

	sonde_events_free(events);
	return error;
}

static struct sonde_counter *new_counter(const char *text, uint64_t flags)
{
	struct sonde_counter *counter;

	if (failed(try_new(text, (struct sonde_counter_options){ .flags = flags }, &counter))) {
		print_message("this user may not use perf_event\n");
		skip();
	}
	return counter;
}

static struct sonde_error *attach(struct sonde_counter *counter, enum sonde_target_kind kind,
				  pid_t id)
{
	return sonde_counter_attach(
		counter, &(struct sonde_target){ sizeof(struct sonde_target), kind, id });
}

static struct sonde_count get(const struct sonde_counter *counter, size_t index)
{
	struct sonde_count count = { sizeof count };

	sonde_counter_get(counter, index, &count);
	return count;
}

/* The first calls take faults on their own code and stack. */
static struct sonde_counter *count_this_thread(const char *text, uint64_t flags)
{
	struct sonde_counter *counter = new_counter(text, flags);

	assert_ok(attach(counter, SONDE_TARGET_THREAD, 0));
	sonde_counter_enable(counter);
	touch(1);
	assert_ok(sonde_counter_lap(counter));
	assert_ok(sonde_counter_reset(counter));
	return counter;
}

static void touch_in_child(size_t pages, const char *cgroup)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		if (cgroup &&
		    !file_write(openat(open(cgroup, O_PATH), "cgroup.procs", O_WRONLY), "0", 1))
			_exit(EXIT_FAILURE);
		touch(pages);
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

TEST(counts_only_while_enabled)
{
	struct sonde_counter *counter = count_this_thread("page-faults", 0);

	touch(100);
	sonde_counter_disable(counter);
	touch(2000);
	sonde_counter_enable(counter);
	touch(20);
	assert_ok(sonde_counter_read(counter));
	assert_faults(get(counter, 0).value, 120, 0);
	assert_int_equal(get(counter, 0).scaled, get(counter, 0).value);
	assert_int_equal(get(counter, 0).state, SONDE_COUNTED);
	assert_false(get(counter, 0).by_rdpmc);
	sonde_counter_close(counter);
}

TEST(laps_start_from_zero_and_groups_share_their_times)
{
	struct sonde_counter *counter = count_this_thread("{page-faults,major-faults,faults}", 0);

	for (size_t pages = 300; pages > 0; pages -= 100) {
		touch(pages);
		assert_ok(sonde_counter_lap(counter));
		assert_faults(get(counter, 0).value, pages, 0);
		assert_int_equal(get(counter, 1).value, 0);
		assert_int_equal(get(counter, 2).value, get(counter, 0).value);
		assert_int_equal(get(counter, 2).time_running, get(counter, 0).time_running);
	}
	sonde_counter_close(counter);
}

TEST(children_count_if_asked_and_a_reset_forgets_them)
{
	struct sonde_counter *alone = count_this_thread("page-faults", 0);
	struct sonde_counter *tree = count_this_thread("page-faults", SONDE_COUNT_CHILDREN);

	touch_in_child(5000, NULL);
	assert_ok(sonde_counter_read(alone));
	assert_ok(sonde_counter_read(tree));
	assert_faults(get(alone, 0).value, 0, SLACK);
	assert_faults(get(tree, 0).value, 5000, SLACK);

	sonde_counter_disable(tree);
	assert_ok(sonde_counter_reset(tree));
	assert_ok(sonde_counter_read(tree));
	assert_int_equal(get(tree, 0).value, 0);
	assert_int_equal(get(tree, 0).state, SONDE_NOT_COUNTED);
	sonde_counter_close(alone);
	sonde_counter_close(tree);
}

static void *touch_after(void *barrier)
{
	pthread_barrier_wait(barrier);
	touch(1000);
	return NULL;
}

TEST(a_process_is_all_of_its_threads)
{
	struct sonde_counter *counter = new_counter("page-faults", 0);
	pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	assert_int_equal(pthread_create(&thread, NULL, touch_after, &barrier), 0);
	assert_ok(attach(counter, SONDE_TARGET_PROCESS, 0));
	sonde_counter_enable(counter);
	touch_after(&barrier);
	pthread_join(thread, NULL);
	assert_ok(sonde_counter_read(counter));
	assert_faults(get(counter, 0).value, 2000, SLACK);
	pthread_barrier_destroy(&barrier);
	sonde_counter_close(counter);
}

#define WITH_UNSUPPORTED "major-faults,{software/config=999/,page-faults,minor-faults}"

TEST(a_group_does_without_an_unsupported_leader_only_if_asked)
{
	struct sonde_counter *lenient =
		count_this_thread(WITH_UNSUPPORTED, SONDE_COUNT_SKIP_UNSUPPORTED);

	touch(50);
	assert_ok(sonde_counter_read(lenient));
	assert_int_equal(get(lenient, 1).state, SONDE_NOT_SUPPORTED);
	assert_faults(get(lenient, 2).value, 50, 0);
	assert_faults(get(lenient, 3).value, 50, 0);
	sonde_counter_close(lenient);

	struct sonde_counter *strict = new_counter(WITH_UNSUPPORTED, 0);

	assert_fails(attach(strict, SONDE_TARGET_THREAD, 0));
	assert_ok(sonde_counter_read(strict));
	assert_int_equal(get(strict, 0).state, SONDE_NOT_SUPPORTED);
	sonde_counter_close(strict);
}

TEST(bad_options_are_refused)
{
	struct sonde_counter *counter;

	assert_fails(
		try_new("faults", (struct sonde_counter_options){ .flags = BIT(40) }, &counter));
	assert_fails(try_new("faults", (struct sonde_counter_options){ .cpus = "8191" }, &counter));
	assert_fails(try_new("faults", (struct sonde_counter_options){ .cpus = "" }, &counter));
	assert_null(counter);
}

TEST(a_cgroup_is_its_tasks_alone)
{
	const char *path = getenv("SONDE_TEST_CGROUP");
	struct sonde_target target = { sizeof target, SONDE_TARGET_CGROUP, .cgroup = path };

	if (!path) {
		print_message("it needs an empty cgroup in SONDE_TEST_CGROUP, as the guest has\n");
		skip();
	}

	struct sonde_counter *counter = new_counter("page-faults", SONDE_COUNT_SKIP_UNSUPPORTED);
	struct sonde_target plain_directory = { sizeof target, SONDE_TARGET_CGROUP, .cgroup = "/" };

	assert_fails(sonde_counter_attach(counter, &plain_directory));
	assert_ok(sonde_counter_attach(counter, &target));
	sonde_counter_enable(counter);
	touch_in_child(1000, path);
	touch_in_child(1000, NULL);
	assert_ok(sonde_counter_read(counter));
	assert_faults(get(counter, 0).value, 1000, SLACK);
	sonde_counter_close(counter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_only_while_enabled),
		cmocka_unit_test(laps_start_from_zero_and_groups_share_their_times),
		cmocka_unit_test(children_count_if_asked_and_a_reset_forgets_them),
		cmocka_unit_test(a_process_is_all_of_its_threads),
		cmocka_unit_test(a_group_does_without_an_unsupported_leader_only_if_asked),
		cmocka_unit_test(bad_options_are_refused),
		cmocka_unit_test(a_cgroup_is_its_tasks_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
