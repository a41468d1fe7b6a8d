/* Address spaces against a model that has an entry for each page, and the lives of processes. */
#include <sys/mman.h>

#include "process/machine.h"

#include "support.h"

enum {
	PAGE = 4096,
	PAGES = 40,
};

struct model {
	struct space *space;
	struct page {
		const struct module *module;
		uint64_t offset;
	} pages[PAGES];
};

static void expect_space(const struct model *model)
{
	for (size_t i = 0; i < 2 * PAGES; i++) {
		const struct page *page = &model->pages[i / 2];
		uint64_t within = i % 2 ? PAGE - 1 : 0, address = i / 2 * PAGE + within;
		const struct map *map = space_find(model->space, address);

		assert_int_equal(map != NULL, page->module != NULL);
		if (map) {
			assert_ptr_equal(map->module, page->module);
			assert_int_equal(address - map->start + map->offset, page->offset + within);
		}
	}
	assert_null(space_find(model->space, PAGES * PAGE));
	assert_true(!model->space || model->space->count <= PAGES);
}

static void map_at_random(struct model *model, uint64_t *seed)
{
	static struct module one, another;
	struct module *const modules[] = { &one, &another, NULL };
	size_t first = random_below(seed, PAGES);
	size_t longest = random_below(seed, 8) ? 4 : PAGES;
	size_t count = random_below(seed, 1 + MIN(PAGES - first, longest));
	size_t pick = random_below(seed, ARRAY_SIZE(modules));
	struct map map = { first * PAGE, (first + count) * PAGE, random_below(seed, 1000) * PAGE,
			   modules[pick] };

	assert_ok(space_map(&model->space, map));
	for (size_t i = 0; i < count; i++)
		model->pages[first + i] = (struct page){ map.module, map.offset + i * PAGE };
}

TEST(spaces_match_their_pages_and_sharers_see_no_change)
{
	struct model models[3] = { 0 };
	uint64_t seed = 1;

	for (int step = 0; step < 3000; step++) {
		struct model *model = &models[random_below(&seed, ARRAY_SIZE(models))];
		struct model other = models[random_below(&seed, ARRAY_SIZE(models))];

		if (random_below(&seed, 10)) {
			map_at_random(model, &seed);
		} else {
			other.space = space_share(other.space);
			space_release(model->space);
			*model = other;
		}
		for (size_t i = 0; i < ARRAY_SIZE(models); i++)
			expect_space(&models[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		space_release(models[i].space);
}

static const struct perf_event_attr no_trailers;
static struct machine machine;

static int start_machine(void **state)
{
	(void)state;
	return failed(machine_init(&machine, false));
}

static int free_machine(void **state)
{
	(void)state;
	machine_free(&machine);
	return 0;
}

static void update(const struct buffer *record)
{
	struct module *mapped;

	assert_ok(machine_update(&machine, (const void *)record->data, 0, &mapped));
}

static void map_page(pid_t pid, pid_t tid, uint64_t page, uint32_t protection, const char *path)
{
	AUTO_BUFFER struct buffer record = { 0 };
	struct mmap_record mmap = { pid,	 tid, page * PAGE, PAGE, .protection = protection,
				    .path = path };

	mmap_encode(&record, &mmap, &no_trailers, NULL);
	update(&record);
}

static void set_comm(pid_t pid, pid_t tid, bool is_exec, const char *name)
{
	AUTO_BUFFER struct buffer record = { 0 };

	comm_encode(&record, &(struct comm_record){ pid, tid, is_exec, name }, &no_trailers, NULL);
	update(&record);
}

/* The program is mapped at page 1. */
static void exec(pid_t pid, const char *path)
{
	set_comm(pid, pid, true, basename(path));
	map_page(pid, pid, 1, PROT_EXEC, path);
}

static void task(uint32_t type, uint16_t misc, struct task_record body)
{
	AUTO_BUFFER struct buffer record = { 0 };
	size_t start = record_begin(&record, type, misc);

	put_bytes(&record, &body, sizeof body);
	put_u64(&record, 0); /* the time */
	record_end(&record, start);
	update(&record);
}

static void spawn(pid_t parent, pid_t pid, pid_t tid)
{
	task(PERF_RECORD_FORK, 0, (struct task_record){ pid, parent, tid, parent });
}

static void end(pid_t pid, pid_t tid)
{
	task(PERF_RECORD_EXIT, 0, (struct task_record){ pid, 1, tid, 1 });
}

static struct thread *thread_of(pid_t pid, pid_t tid)
{
	struct thread *thread;

	assert_ok(machine_thread(&machine, pid, tid, &thread));
	return thread;
}

static const char *path_at(pid_t pid, pid_t tid, uint64_t page)
{
	const struct map *map = space_find(thread_of(pid, tid)->process->space, page * PAGE);

	return map ? map->module->path : "";
}

static void run_short_processes(pid_t first, int count)
{
	for (pid_t pid = first; pid < first + 2 * count; pid += 2) {
		spawn(1, pid, pid);
		exec(pid, "/short");
		spawn(pid, pid, pid + 1);
		end(pid, pid);
		end(pid, pid + 1);
	}
}

TEST(threads_share_mappings_but_not_names)
{
	exec(10, "/a");
	spawn(10, 10, 11);
	assert_string_equal(thread_of(10, 11)->comm, "a");
	set_comm(10, 11, false, "worker");
	map_page(10, 11, 2, PROT_EXEC, "/plugin");
	assert_string_equal(thread_of(10, 10)->comm, "a");
	assert_string_equal(thread_of(10, 11)->comm, "worker");
	assert_string_equal(path_at(10, 11, 1), "/a");
	assert_string_equal(path_at(10, 10, 2), "/plugin");
	assert_string_equal(path_at(10, 12, 2), "/plugin"); /* a thread whose FORK was lost */
	assert_string_equal(thread_of(10, 12)->comm, ":12");
	map_page(10, 10, 2, PROT_READ, "/data");
	assert_string_equal(path_at(10, 11, 2), "");
}

TEST(a_fork_copies_and_an_exec_clears)
{
	exec(10, "/a");
	map_page(10, 10, 2, PROT_EXEC, "/before");
	spawn(10, 20, 20);
	map_page(10, 10, 3, PROT_EXEC, "/after");
	assert_string_equal(path_at(20, 20, 2), "/before");
	assert_string_equal(path_at(20, 20, 3), "");
	exec(20, "/b");
	assert_string_equal(path_at(20, 20, 1), "/b");
	assert_string_equal(path_at(20, 20, 2), "");
	assert_string_equal(path_at(10, 10, 1), "/a");
	task(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, (struct task_record){ 30, 10, 30, 10 });
	assert_string_equal(path_at(30, 30, 1), "");
}

TEST(a_reused_pid_starts_afresh)
{
	exec(10, "/parent");
	exec(20, "/old");
	map_page(20, 20, 2, PROT_EXEC, "/old-library");
	spawn(20, 20, 21);
	end(20, 21);
	end(20, 20);
	assert_string_equal(path_at(20, 20, 1), "/old"); /* for samples on its way out */
	spawn(10, 20, 20);
	assert_string_equal(thread_of(20, 20)->comm, "parent");
	assert_string_equal(path_at(20, 20, 2), "");

	/* Forgetting the old process must not take the new one along. */
	run_short_processes(1000, LINGERING_THREADS);
	spawn(20, 20, 22);
	assert_string_equal(path_at(20, 20, 1), "/parent");
	assert_string_equal(path_at(20, 22, 1), "/parent");
}

TEST(a_process_outlives_its_leader)
{
	exec(10, "/a");
	spawn(10, 10, 11);
	end(10, 10);
	run_short_processes(1000, LINGERING_THREADS);
	assert_string_equal(path_at(10, 11, 1), "/a");
}

/* The kernel ends the leader and gives its tid to the thread, whose own tid gets no EXIT. */
static void exec_from_a_thread(pid_t pid, const char *path)
{
	spawn(pid, pid, pid + 1);
	end(pid, pid);
	exec(pid, path);
}

TEST(a_thread_that_execs_becomes_the_leader)
{
	exec(10, "/a");
	exec_from_a_thread(10, "/b");
	run_short_processes(1000, LINGERING_THREADS);
	assert_string_equal(thread_of(10, 10)->comm, "b");
	assert_string_equal(path_at(10, 10, 1), "/b");
}

static void expect_bounded(void)
{
	assert_in_range(machine.threads.count, 1, LINGERING_THREADS + 1);
	assert_in_range(machine.processes.count, 1, LINGERING_THREADS + 1);
	assert_in_range(machine.modules.all.count, 1, 8);
}

TEST(exited_threads_are_forgotten)
{
	run_short_processes(1000, 10 * LINGERING_THREADS);
	expect_bounded();
}

TEST(threads_that_exec_are_forgotten)
{
	for (pid_t pid = 1000; pid < 1000 + 4 * LINGERING_THREADS; pid += 2) {
		spawn(1, pid, pid);
		exec_from_a_thread(pid, "/b");
		end(pid, pid);
	}
	expect_bounded();
}

#define ON_NEW_MACHINE(test) cmocka_unit_test_setup_teardown(test, start_machine, free_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spaces_match_their_pages_and_sharers_see_no_change),
		ON_NEW_MACHINE(threads_share_mappings_but_not_names),
		ON_NEW_MACHINE(a_fork_copies_and_an_exec_clears),
		ON_NEW_MACHINE(a_reused_pid_starts_afresh),
		ON_NEW_MACHINE(a_process_outlives_its_leader),
		ON_NEW_MACHINE(a_thread_that_execs_becomes_the_leader),
		ON_NEW_MACHINE(exited_threads_are_forgotten),
		ON_NEW_MACHINE(threads_that_exec_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
