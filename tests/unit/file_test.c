/* <sonde/file.h>: order, copies, damage and memory, on made-up recordings and on real ones. */
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <sonde/file.h>

#include "abi/sample.h"
#include "base/file.h"
#include "perfdata/host.h"
#include "perfdata/public_reader.h"
#include "perfdata/writer.h"

#include "support.h"

enum {
	FIRST_ID = 100, /* each of the two events has one */
	SMALL = 1000,	/* samples */
	LARGE = 600000,
};

static const struct perf_event_attr attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = PERF_ATTR_SIZE_VER7,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
	.sample_id_all = true,
};

struct source {
	size_t samples;
	size_t round_size; /* an even number of samples; 0 for no rounds */
	bool as_pipe;
	int compression_level;
	bool has_stray; /* a sample that is neither event's */
};

static int new_file(void)
{
	return memfd_create("recording", MFD_CLOEXEC);
}

/* Sample `i` has the ip `i`. Neighbours come in the wrong order, also across the end of a round. */
static void put_samples(struct writer *writer, struct source source)
{
	for (size_t i = 0; i < source.samples; i++) {
		struct sonde_sample sample = { FIRST_ID + i % 2, .time = 1 + (i ^ 1), .ip = i };

		sample_encode(writer_records(writer), 0, &attr, &sample);
		assert_ok(source.round_size && i % source.round_size == 0
				  ? writer_flush(writer)
				  : writer_spill_if_full(writer));
	}
	if (source.has_stray)
		sample_encode(writer_records(writer), 0, &attr, &(struct sonde_sample){ .id = 7 });
}

static int make_file(struct source source)
{
	CLEANUP(catalog_free) struct catalog catalog = { 0 };
	CLEANUP(features_free) struct features features = { 0 };
	struct writer_options options = { new_file(), source.as_pipe, source.compression_level };
	struct writer *writer;

	for (size_t i = 0; i < 2; i++) {
		assert_ok(catalog_add(&catalog, &attr, i ? "odd" : "even"));
		assert_ok(catalog_add_id(&catalog, i, FIRST_ID + i));
	}
	put_sized_string(&features.bodies[FEATURE_HOSTNAME], "somewhere");
	features_describe_command_line(&features, (const char *[]){ "tool", "", "last", NULL });
	assert_ok(writer_new(&options, &catalog, &features, &writer));
	put_samples(writer, source);
	assert_ok(writer_finish(writer));
	writer_free(writer);
	return options.fd;
}

/* Closes the descriptor. */
static struct sonde_reader *open_reader(int fd, uint64_t flags)
{
	struct sonde_reader_options options = { sizeof options, flags };
	struct sonde_reader *reader;

	assert_ok(sonde_reader_open_fd(fd, &options, &reader));
	close(fd);
	return reader;
}

static struct sonde_writer *open_writer(int fd, const struct sonde_reader *reader, int level)
{
	struct sonde_writer_options options = { sizeof options, .reader = reader,
						.compression_level = level };
	struct sonde_writer *writer;

	assert_ok(sonde_writer_open_fd(fd, &options, &writer));
	return writer;
}

static const struct sonde_record *next(struct sonde_reader *reader)
{
	const struct sonde_record *record;

	assert_ok(sonde_reader_next(reader, &record));
	return record;
}

static const struct sonde_record *next_sample(struct sonde_reader *reader)
{
	const struct sonde_record *record = next(reader);

	while (record && record->header->type != PERF_RECORD_SAMPLE)
		record = next(reader);
	return record;
}

static size_t count_type(struct sonde_reader *reader, uint32_t type)
{
	size_t count = 0;

	for (const struct sonde_record *record; (record = next(reader));)
		count += record->header->type == type;
	return count;
}

/* Closes the reader, and returns the copy. */
static int copy(struct sonde_reader *reader, int level, bool appends)
{
	int fd = new_file();

	fcntl(fd, F_SETFL, appends ? O_APPEND : 0);

	struct sonde_writer *writer = open_writer(fd, reader, level);

	for (const struct sonde_record *record; (record = next(reader));)
		if (record->header->type != RECORD_AUXTRACE)
			assert_ok(sonde_writer_add(writer, record));
	assert_ok(sonde_writer_close(writer));
	sonde_reader_close(reader);
	return fd;
}

static void check_description(const struct sonde_reader *reader)
{
	const struct sonde_events *events = sonde_reader_events(reader);

	assert_int_equal(sonde_events_count(events), 2);
	assert_string_equal(sonde_events_name(events, 1), "odd");
	assert_memory_equal(sonde_events_attr(events, 1), &attr, sizeof attr);
	assert_string_equal(sonde_reader_text(reader, SONDE_FILE_HOST_NAME), "somewhere");
	assert_null(sonde_reader_text(reader, SONDE_FILE_CPU_MODEL));
	assert_string_equal(sonde_reader_argument(reader, 1), "");
	assert_string_equal(sonde_reader_argument(reader, 2), "last");
	assert_null(sonde_reader_argument(reader, 3));
	assert_memory_equal(sonde_reader_feature(reader, FEATURE_HOSTNAME).data,
			    "\20\0\0\0somewhere", 14);
	assert_int_equal(sonde_reader_feature(reader, 1000).size, 0);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* Closes the descriptor. Returns how much the heap grew, which under a sanitizer is always 0. */
static size_t check_file(int fd, uint64_t flags, size_t samples)
{
	size_t before = heap_in_use();
	struct sonde_reader *reader = open_reader(fd, flags);

	check_description(reader);
	for (size_t i = 0; i < samples; i++) {
		const struct sonde_record *record = next_sample(reader);
		size_t expected = flags & SONDE_FILE_ORDER ? i : i ^ 1;

		assert_non_null(record);
		assert_int_equal(record->sample.ip, expected);
		assert_int_equal(record->event, expected % 2);
	}
	assert_null(next_sample(reader));
	assert_null(next(reader));
	assert_null(sonde_reader_damage(reader));

	size_t growth = MAX(heap_in_use(), before) - before;

	sonde_reader_close(reader);
	return growth;
}

TEST(records_come_by_time_or_as_they_lie)
{
	for (unsigned form = 0; form < 16; form++) {
		struct source source = { form & 8 ? SMALL : 0, form & 4 ? 10 : 0, form & 2,
					 form & 1 };

		check_file(make_file(source), 0, source.samples);
		check_file(make_file(source), SONDE_FILE_ORDER, source.samples);
	}
}

TEST(copies_hold_the_same)
{
	for (unsigned form = 0; form < 16; form++) {
		int fd = make_file((struct source){ SMALL, 10, .as_pipe = form & 8 });
		uint64_t flags = form & 4 ? SONDE_FILE_ORDER : 0;

		check_file(copy(open_reader(fd, flags), form & 2, form & 1), 0, SMALL);
	}
}

TEST(copy_keeps_the_empty_feature_for_branch_stacks)
{
	int fd = make_file((struct source){ .as_pipe = true });
	struct {
		struct perf_event_header header;
		uint64_t feature;
	} as_perf_writes = { { RECORD_FEATURE, 0, sizeof as_perf_writes }, FEATURE_BRANCH_STACK };

	assert_true(file_write(fd, &as_perf_writes, sizeof as_perf_writes));

	struct sonde_reader *reader = open_reader(copy(open_reader(fd, 0), 0, false), 0);

	assert_true(has_feature(reader_features(reader->file), FEATURE_BRANCH_STACK));
	sonde_reader_close(reader);
}

TEST(writer_waits_for_a_pipe_that_does_not_block)
{
	const size_t samples = 20000; /* many times what a pipe holds */
	struct sonde_reader *reader = open_reader(make_file((struct source){ samples }), 0);
	int ends[2], status;

	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);

	struct sonde_writer *writer = open_writer(ends[1], reader, 0);
	pid_t child = fork();

	if (child == 0) {
		close(ends[0]);
		for (const struct sonde_record *record; (record = next(reader));)
			sonde_writer_handle(writer, record);
		_exit(sonde_writer_close(writer) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	close(ends[1]);
	assert_ok(sonde_writer_close(writer));
	sonde_reader_close(reader);
	check_file(ends[0], 0, samples);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

TEST(pipe_is_read_as_it_comes)
{
	AUTO_CLOSE int fd = make_file((struct source){ 50, 10, .as_pipe = true });
	char bytes[KiB(4)];
	ssize_t size = pread(fd, bytes, sizeof bytes, 0);
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_true(size > 0 && file_write(ends[1], bytes, (size_t)size));
	close(ends[1]);
	check_file(ends[0], 0, 50);
}

TEST(memory_does_not_grow_with_the_file)
{
	struct source source = { LARGE, 1000, .compression_level = 1 }; /* 24 MB, once inflated */

	assert_in_range(check_file(make_file(source), 0, LARGE), 0, MiB(6));
	source.round_size = 0;
	assert_in_range(check_file(make_file(source), SONDE_FILE_ORDER, LARGE), 0, MiB(6));
}

TEST(writer_ends_no_round_of_its_own_accord)
{
	int fd = copy(open_reader(make_file((struct source){ LARGE }), SONDE_FILE_ORDER), 1, false);
	struct sonde_reader *reader = open_reader(fd, SONDE_FILE_ORDER);

	assert_int_equal(count_type(reader, RECORD_FINISHED_ROUND), 1); /* at the very end */
	sonde_reader_close(reader);
}

TEST(damage_is_reported_after_what_can_be_read)
{
	int cut = make_file((struct source){ SMALL, 10, .as_pipe = true });

	assert_int_equal(ftruncate(cut, lseek(cut, 0, SEEK_END) - 20), 0);

	struct sonde_reader *reader = open_reader(cut, 0);

	assert_int_equal(count_type(reader, PERF_RECORD_SAMPLE), SMALL - 1);
	assert_non_null(sonde_reader_damage(reader));
	sonde_reader_close(reader);

	reader = open_reader(make_file((struct source){ SMALL, 10, .has_stray = true }), 0);
	assert_int_equal(count_type(reader, PERF_RECORD_SAMPLE), SMALL);
	assert_non_null(sonde_reader_damage(reader));
	sonde_reader_close(reader);
}

static void assert_code(struct sonde_error *error, int code)
{
	assert_non_null(error);
	assert_int_equal(sonde_error_code(error), code);
	sonde_error_free(error);
}

TEST(bad_requests_are_refused)
{
	AUTO_CLOSE int fd = make_file((struct source){ SMALL });
	AUTO_CLOSE int other = new_file();
	struct sonde_reader_options unknown = { sizeof unknown, BIT(40) };
	struct sonde_writer_options options = { sizeof options };
	struct sonde_reader *reader;
	struct sonde_writer *writer;

	assert_code(sonde_reader_open("/nonexistent", NULL, &reader), ENOENT);
	assert_code(sonde_reader_open("/proc/self/exe", NULL, &reader), EBADMSG);
	assert_code(sonde_reader_open_fd(-1, NULL, &reader), EBADF);
	assert_code(sonde_reader_open_fd(fd, &unknown, &reader), EINVAL);
	assert_code(sonde_writer_open_fd(other, &options, &writer), EINVAL);

	options.reader = reader = open_reader(dup(fd), 0);
	assert_code(sonde_writer_open_fd(fd, &options, &writer), EINVAL); /* onto itself */
	assert_code(sonde_writer_open("/dev/full", &options, &writer), ENOSPC);
	options.compression_level = 23;
	assert_code(sonde_writer_open_fd(other, &options, &writer), EINVAL);
	assert_int_equal(count_type(reader, PERF_RECORD_SAMPLE), SMALL);
	sonde_reader_close(reader);
}

TEST(failure_in_a_handler_is_kept)
{
	AUTO_CLOSE int fd = new_file();
	struct sonde_reader *reader = open_reader(make_file((struct source){ SMALL }), 0);
	struct sonde_writer *writer = open_writer(fd, reader, 0);
	struct sonde_record with_aux = { &(struct perf_event_header){ PERF_RECORD_AUX, .size = 8 },
					 .aux[0] = { "trace", 5 } };

	assert_true(sonde_writer_handle(writer, next(reader)));
	assert_false(sonde_writer_handle(writer, &with_aux));
	assert_code(sonde_writer_add(writer, next(reader)), ENOTSUP);
	assert_code(sonde_writer_end_round(writer), ENOTSUP);
	assert_code(sonde_writer_close(writer), ENOTSUP);
	sonde_reader_close(reader);
}

/* Closes the reader. */
static void check_count(struct sonde_reader *reader, const char *path, size_t expected)
{
	size_t count = count_type(reader, PERF_RECORD_SAMPLE);

	if (count != expected)
		fail_msg("%s has %zu samples, not %zu", path, count, expected);
	sonde_reader_close(reader);
}

static void check_recording(int corpus, const char *path, size_t samples)
{
	AUTO_CLOSE int fd = openat(corpus, path, O_RDONLY | O_CLOEXEC);

	check_count(open_reader(dup(fd), 0), path, samples);
	check_count(open_reader(dup(fd), SONDE_FILE_ORDER), path, samples);
	check_count(open_reader(copy(open_reader(dup(fd), 0), 1, false), 0), path, samples);
}

TEST(corpus_has_its_known_samples)
{
	const char *folder = getenv("SONDE_CORPUS");

	if (!folder) {
		print_message("SONDE_CORPUS does not name a folder of recordings\n");
		skip();
		return;
	}

	AUTO_CLOSE int corpus = open(folder, O_PATH | O_CLOEXEC);
	AUTO_BUFFER struct buffer table = { 0 };
	size_t checked = 0;

	assert_ok(file_read(corpus, "recordings.tsv", &table));
	put_char(&table, '\0');

	char *lines = table.data;

	strsep(&lines, "\n"); /* the headings */
	for (char *line; (line = strsep(&lines, "\n")) && *line; checked++) {
		const char *path = strsep(&line, "\t");

		check_recording(corpus, path, strtoul(line ?: "", NULL, 10));
	}
	assert_int_not_equal(checked, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_by_time_or_as_they_lie),
		cmocka_unit_test(copies_hold_the_same),
		cmocka_unit_test(copy_keeps_the_empty_feature_for_branch_stacks),
		cmocka_unit_test(writer_waits_for_a_pipe_that_does_not_block),
		cmocka_unit_test(pipe_is_read_as_it_comes),
		cmocka_unit_test(memory_does_not_grow_with_the_file),
		cmocka_unit_test(writer_ends_no_round_of_its_own_accord),
		cmocka_unit_test(damage_is_reported_after_what_can_be_read),
		cmocka_unit_test(bad_requests_are_refused),
		cmocka_unit_test(failure_in_a_handler_is_kept),
		cmocka_unit_test(corpus_has_its_known_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
