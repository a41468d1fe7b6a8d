/* The names of tracepoints and a recording's tracing data, against the running kernel's tracefs. */
#include "base/cursor.h"
#include "base/file.h"
#include "kernel/tracefs.h"
#include "kernel/tracing_data.h"

#include "event_machines.h"

static int tracefs_or_skip(void)
{
	int tracefs;
	struct sonde_error *error = tracefs_open(&tracefs);

	if (error) {
		print_message("%s\n", sonde_error_message(error));
		sonde_error_free(error);
		skip();
	}
	return tracefs;
}

TEST(tracepoints)
{
	AUTO_CLOSE int tracefs = tracefs_or_skip();
	long id = file_read_number(tracefs, "events/sched/sched_switch/id", -1);
	char summary[64];

	snprintf(summary, sizeof summary, "2:%lx period=3 -user -hv", id);
	expect("sched:sched_switch/period=3/k", summary);
	expect_names("sched:sched_switch:k", "sched:sched_switch");
	expect_names("sch?d:sched_wakeup*", "sched:sched_wakeup sched:sched_wakeup_new");
	expect_error("sched:sched_swich", "did you mean 'sched:sched_switch'?");
	expect_error("shed:sched_switch", "did you mean 'sched:sched_switch'?");
	expect_error("sched:enable", "unknown tracepoint");
	expect_error("sched:nothing*", "unknown tracepoint");
}

static void expect_file(struct cursor *data, int tracefs, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	assert_ok(file_read(tracefs, path, &contents));
	assert_int_equal(take_u64(data), contents.size);
	assert_true(contents.size <= cursor_left(data));
	assert_memory_equal(take_bytes(data, contents.size), contents.data, contents.size);
}

TEST(tracing_data)
{
	AUTO_CLOSE int tracefs = tracefs_or_skip();
	AUTO_EVENTS struct sonde_events *events =
		parse("cs,sched:sched_switch,task:task_rename,sched:sched_wakeup/name=w/"
		      ",sched:sched_switch");
	AUTO_BUFFER struct buffer body = { 0 };

	assert_ok(tracing_data_build(events, &body));

	struct cursor data = cursor_over(body.data, body.size);

	assert_string_equal(take_string(&data), "\027\010Dtracing0.6");
	assert_int_equal(take_u8(&data), BYTE_ORDER == BIG_ENDIAN);
	assert_int_equal(take_u8(&data), sizeof(long));
	assert_int_equal(take_u32(&data), sysconf(_SC_PAGESIZE));
	assert_string_equal(take_string(&data), "header_page");
	expect_file(&data, tracefs, "events/header_page");
	assert_string_equal(take_string(&data), "header_event");
	expect_file(&data, tracefs, "events/header_event");
	assert_int_equal(take_u32(&data), 0); /* ftrace's own formats */
	assert_int_equal(take_u32(&data), 2);
	assert_string_equal(take_string(&data), "sched");
	assert_int_equal(take_u32(&data), 2);
	expect_file(&data, tracefs, "events/sched/sched_switch/format");
	expect_file(&data, tracefs, "events/sched/sched_wakeup/format");
	assert_string_equal(take_string(&data), "task");
	assert_int_equal(take_u32(&data), 1);
	expect_file(&data, tracefs, "events/task/task_rename/format");
	assert_int_equal(take_u32(&data), 0); /* kernel symbols */
	take_bytes(&data, take_u32(&data));   /* printk formats */
	assert_int_equal(take_u64(&data), 0); /* command lines */
	assert_false(data.overrun);
	assert_int_equal(cursor_left(&data), 0);
}

TEST(no_tracing_data_without_tracepoints)
{
	AUTO_EVENTS struct sonde_events *events = parse("cs,cycles");
	AUTO_BUFFER struct buffer body = { 0 };

	assert_ok(tracing_data_build(events, &body));
	assert_int_equal(body.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_PLAIN_MACHINE(tracepoints),
		ON_PLAIN_MACHINE(tracing_data),
		ON_PLAIN_MACHINE(no_tracing_data_without_tracepoints),
	};

	return cmocka_run_group_tests(tests, describe_machines, remove_machines);
}
