/* What a replay learns about a recording, and what it says that it left out. */
#include <sys/mman.h>

#include <sonde/file.h>

#include "abi/sample.h"
#include "base/file.h"
#include "pipeline/replay/replay.h"

#include "support.h"

enum {
	TRACEPOINT = 91,
	INTEL_PT = 1,
};

static const struct perf_event_attr attr = {
	.type = PERF_TYPE_TRACEPOINT,
	.size = PERF_ATTR_SIZE_VER7,
	.config = TRACEPOINT,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
	.sample_id_all = true,
};

static void put_record(struct buffer *out, uint32_t type, const void *body, size_t size)
{
	size_t start = record_begin(out, type, 0);

	put_bytes(out, body, size);
	record_end(out, start);
}

static void put_sample(struct buffer *out, uint64_t id, uint64_t time)
{
	sample_encode(out, PERF_RECORD_MISC_USER, &attr,
		      &(struct sonde_sample){ id, .time = time });
}

/* The events have the ids 1, 2 and 3. */
static void start_stream(struct buffer *out)
{
	put_text(out, PERFDATA_MAGIC);
	put_u64(out, PIPE_HEADER_SIZE);
	for (uint64_t id = 1; id <= 3; id++) {
		size_t start = record_begin(out, RECORD_ATTR, 0);

		put_bytes(out, &attr, attr.size);
		put_u64(out, id);
		record_end(out, start);
	}
}

static void open_replay(struct replay *replay, const struct buffer *file)
{
	static char path[32];
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);

	assert_true(file_write(fd, file->data, file->size));
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	assert_ok(replay_open(replay, path, false));
}

static struct sonde_error *count_sample(void *count, const struct item *item)
{
	*(size_t *)count += is_sample(item);
	return NULL;
}

static bool progress_is_complete;

static void note_progress(uint64_t done, uint64_t size)
{
	assert_false(progress_is_complete);
	progress_is_complete = done == size;
}

TEST(skipped_things_are_counted)
{
	CLEANUP(replay_close) struct replay replay;
	AUTO_BUFFER struct buffer file = { 0 }, text = { 0 };
	size_t samples = 0;

	start_stream(&file);
	put_record(&file, RECORD_FEATURE, (uint64_t[]){ 77, 1 }, 16);
	put_record(&file, RECORD_FEATURE, (uint64_t[]){ 78 }, 8); /* closes the list */
	put_record(&file, RECORD_AUXTRACE_INFO, (uint64_t[]){ INTEL_PT }, 8);
	put_sample(&file, 1, 1);
	put_record(&file, RECORD_AUXTRACE, (uint64_t[5]){ 24 }, 40);
	put_repeated(&file, 9, 24);
	put_record(&file, 50, NULL, 0);
	put_record(&file, 5000, NULL, 0);
	put_sample(&file, 4, 2);
	put_record(&file, PERF_RECORD_SAMPLE, (uint64_t[]){ 1 }, 8);
	put_sample(&file, 3, 3);
	open_replay(&replay, &file);
	replay.show_progress = note_progress;
	assert_ok(replay_run(&replay, count_sample, &samples));
	assert_int_equal(samples, 2);
	assert_true(progress_is_complete);
	assert_null(reader_damage(replay.reader));
	assert_string_equal(replay_undecoded_trace(&replay), "Intel PT");
	replay_describe_skipped(&replay, &text);
	assert_string_equal(buffer_text(&text),
			    "skipped 2 records of unknown type, 1 feature of unknown type, "
			    "1 record of no known event, 1 record with missing fields");
}

static void put_tracing_data(struct buffer *out)
{
	static const char format[] = "name: sched_switch\nID: 91\nformat:\n";
	AUTO_BUFFER struct buffer data = { 0 };

	put_string(&data, "\027\010Dtracing0.6");
	put_bytes(&data, "\0\10\0\20\0", 6);
	put_string(&data, "header_page");
	put_u64(&data, 0);
	put_string(&data, "header_event");
	put_u64(&data, 0);
	put_u32(&data, 0);
	put_u32(&data, 1);
	put_string(&data, "sched");
	put_u32(&data, 1);
	put_u64(&data, strlen(format));
	put_text(&data, format);
	put_repeated(&data, 0, align8(data.size) - data.size);
	put_record(out, RECORD_TRACING_DATA, &(uint32_t){ (uint32_t)data.size }, sizeof(uint32_t));
	put_bytes(out, data.data, data.size);
}

TEST(a_stream_is_described_once_it_is_open)
{
	CLEANUP(replay_close) struct replay replay;
	AUTO_BUFFER struct buffer file = { 0 }, groups = { 0 };

	start_stream(&file);
	put_u64(&groups, FEATURE_GROUP_DESC);
	put_u32(&groups, 1);
	put_sized_string(&groups, "{anon_group}");
	put_bytes(&groups, (uint32_t[]){ 1, 2 }, 8);
	put_record(&file, RECORD_FEATURE, groups.data, groups.size);
	put_record(&file, RECORD_FEATURE, (uint64_t[]){ FEATURE_E_MACHINE, 183 }, 16);
	put_record(&file, RECORD_EVENT_UPDATE, (uint64_t[]){ EVENT_UPDATE_NAME, 3, 'x' }, 24);
	put_tracing_data(&file);
	open_replay(&replay, &file);

	const struct catalog_event *events = reader_catalog(replay.reader)->events.items;

	assert_string_equal(replay_arch(&replay), "aarch64");
	assert_string_equal(events[0].name, "sched:sched_switch");
	assert_string_equal(events[2].name, "x");
	assert_int_equal(events[1].leader, 1);
	assert_int_equal(events[2].leader, 1);
}

enum {
	PARTS = 3,
	SAMPLES = 60000,
};

static const char *const part_names[] = { "data.0", "data.1", "data.2", "data" };

/* Seeded. Each sample goes to some file, and may come long before its time. */
TEST(the_library_merges_a_folder)
{
	char path[] = "/tmp/sonde-test-XXXXXX";
	AUTO_CLOSE int folder = open(mkdtemp(path), O_RDONLY | O_CLOEXEC);
	struct buffer files[PARTS + 1] = { 0 };
	const struct sonde_record *record;
	struct sonde_reader *reader;
	uint64_t seed = 1, count = 0, time = 0;

	start_stream(&files[PARTS]);
	for (uint64_t i = 1; i <= SAMPLES; i++)
		put_sample(&files[random_below(&seed, PARTS)], 1,
			   i + random_below(&seed, i % 100 ? 50 : SAMPLES));
	for (size_t i = 0; i <= PARTS; i++) {
		AUTO_CLOSE int fd = openat(folder, part_names[i], O_WRONLY | O_CREAT, 0600);

		assert_true(file_write(fd, files[i].data, files[i].size));
		buffer_free(&files[i]);
	}
	assert_ok(sonde_reader_open(path, NULL, &reader));
	for (size_t i = 0; i <= PARTS; i++)
		unlinkat(folder, part_names[i], 0);
	rmdir(path);
	for (; !failed(sonde_reader_next(reader, &record)) && record; count++) {
		assert_true(record->sample.time >= time);
		time = record->sample.time;
	}
	assert_int_equal(count, SAMPLES);
	assert_null(sonde_reader_damage(reader));
	sonde_reader_close(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skipped_things_are_counted),
		cmocka_unit_test(a_stream_is_described_once_it_is_open),
		cmocka_unit_test(the_library_merges_a_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
