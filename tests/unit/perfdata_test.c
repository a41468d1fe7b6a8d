/* What the writer is given, the reader gives back; and damage is reported, never fatal. */
#include <signal.h>
#include <sys/mman.h>

#include "abi/sample.h"
#include "base/file.h"
#include "perfdata/event_names.h"
#include "perfdata/writer.h"
#include "pipeline/replay/replay.h"

#include "support.h"

struct form {
	bool as_pipe;
	int compression_level;
	bool is_streamed; /* read through a pipe, and so not mapped */
};

static const struct form forms[] = {
	{ false, 0 }, { false, 1 }, { true, 0 }, { true, 1 }, { true, 0, true }, { true, 1, true },
};

static const struct perf_event_attr attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = PERF_ATTR_SIZE_VER7,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		       PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
		       PERF_SAMPLE_STACK_USER,
	.sample_id_all = true,
	.sample_regs_user = 0x1c0, /* x86's bp, sp and ip */
	.sample_stack_user = 64,
};

static const char *const event_names[] = { "first", "second" };

enum {
	FIRST_ID = 100, /* each event has two */
};

struct recording {
	struct form form;
	struct catalog catalog;
	struct features features;
	struct writer *writer;
	int fd;
	struct buffer records; /* the kernel's records among those written */
	struct buffer file;
};

#define AUTO_RECORDING CLEANUP(recording_free)

static void recording_start(struct recording *recording, struct form form)
{
	*recording = (struct recording){ form, .fd = memfd_create("recording", MFD_CLOEXEC) };
	for (size_t i = 0; i < ARRAY_SIZE(event_names); i++) {
		assert_ok(catalog_add(&recording->catalog, &attr, event_names[i]));
		assert_ok(catalog_add_id(&recording->catalog, i, FIRST_ID + 2 * i));
		assert_ok(catalog_add_id(&recording->catalog, i, FIRST_ID + 2 * i + 1));
	}
	put_sized_string(&recording->features.bodies[FEATURE_ARCH], "x86_64");
	put_text(&recording->features.bodies[FEATURE_TRACING_DATA], "sixteen bytes...");
	assert_ok(writer_new(
		&(struct writer_options){ recording->fd, form.as_pipe, form.compression_level },
		&recording->catalog, &recording->features, &recording->writer));
}

static void recording_free(struct recording *recording)
{
	writer_free(recording->writer);
	close(recording->fd);
	catalog_free(&recording->catalog);
	features_free(&recording->features);
	buffer_free(&recording->records);
	buffer_free(&recording->file);
}

static const char *path_of(int fd)
{
	static char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return path;
}

static void recording_load(struct recording *recording)
{
	assert_ok(file_read(AT_FDCWD, path_of(recording->fd), &recording->file));
	assert_int_equal(recording->file.size, writer_size(recording->writer));
}

static void recording_finish(struct recording *recording)
{
	assert_ok(writer_finish(recording->writer));
	recording_load(recording);
}

/* A round of at least `size` bytes. Most records are noise, which does not compress. */
static void add_round(struct recording *recording, uint64_t *seed, size_t size, size_t largest)
{
	struct buffer *records = &recording->records;
	size_t start = records->size;

	while (records->size - start < size) {
		size_t at = record_begin(records, PERF_RECORD_SAMPLE, 0);
		size_t body = random_below(seed, 8) ? random_below(seed, largest - 8) : largest - 8;

		if (random_below(seed, 4))
			put_random(records, seed, body);
		else
			put_repeated(records, (char)body, body);
		record_end(records, at);
	}
	put_bytes(writer_records(recording->writer), records->data + start, records->size - start);
	assert_ok(writer_flush(recording->writer));
}

static int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	assert_true(file_write(fd, bytes, size));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

/* The first `size` bytes of a recording, being read. */
struct input {
	const struct recording *recording;
	size_t size;
	int fds[2];
	pthread_t feeder;
	struct reader *reader; /* NULL if it refused the file */
	size_t matched;	       /* bytes of recording->records */
};

#define AUTO_INPUT CLEANUP(input_close)

/* In pieces of an odd size, so that reads end inside records. */
static void *feed(void *argument)
{
	enum {
		PIECE = 30011
	};
	struct input *input = argument;
	const char *bytes = input->recording->file.data;

	for (size_t at = 0; at < input->size; at += PIECE)
		if (!file_write(input->fds[1], bytes + at, MIN(input->size - at, PIECE)))
			break;
	close(input->fds[1]);
	return NULL;
}

static void input_open(struct input *input, const struct recording *recording, size_t size)
{
	*input = (struct input){ recording, size };
	if (recording->form.is_streamed) {
		assert_int_equal(pipe2(input->fds, O_CLOEXEC), 0);
		assert_int_equal(pthread_create(&input->feeder, NULL, feed, input), 0);
	} else {
		input->fds[0] = file_of(recording->file.data, size);
	}
	sonde_error_free(reader_new(input->fds[0], &input->reader));
}

static void input_close(struct input *input)
{
	reader_free(input->reader);
	close(input->fds[0]);
	if (input->recording->form.is_streamed)
		pthread_join(input->feeder, NULL);
}

static void expect_record_at(const struct buffer *records, size_t offset,
			     const struct perf_event_header *record)
{
	assert_in_range(record->size, sizeof *record, records->size - offset);
	assert_true(memcmp(record, records->data + offset, record->size) == 0);
}

/* The next record. Any of the kernel's must be the next that was written. */
static const struct perf_event_header *input_next(struct input *input)
{
	const struct perf_event_header *record;

	assert_non_null(input->reader);
	assert_ok(reader_next(input->reader, &record));
	assert_int_equal((uintptr_t)record % 8, 0);
	if (record && record->type < RECORD_FIRST_USER_TYPE) {
		expect_record_at(&input->recording->records, input->matched, record);
		input->matched += record->size;
	}
	return record;
}

static void input_drain(struct input *input)
{
	while (input_next(input))
		continue;
}

static void expect_events(const struct catalog *catalog)
{
	assert_int_equal(catalog->events.count, ARRAY_SIZE(event_names));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(event_names); i++) {
		const struct catalog_event *event = catalog_by_id(catalog, FIRST_ID + i);

		assert_string_equal(event->name, event_names[i / 2]);
		assert_memory_equal(&event->attr, &attr, attr.size);
	}
}

static void expect_features(const struct features *got, const struct features *written)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++) {
		size_t size = written->bodies[i].size;

		assert_in_range(got->bodies[i].size, size, align8(size));
		assert_memory_equal(got->bodies[i].data, written->bodies[i].data, size);
	}
}

/* Rounds of many compressed pieces, with records that straddle them and the reader's blocks. */
TEST(each_of_many_events_gets_the_first_name_for_its_config)
{
	const unsigned count = 30000;
	CLEANUP(catalog_free) struct catalog catalog = { 0 };
	CLEANUP(features_free) struct features features = { 0 };
	struct buffer *info = &features.bodies[FEATURE_SIMPLEPERF_INFO];

	put_string(info, "event_type_info");
	for (unsigned i = 0; i < count; i++) {
		struct perf_event_attr raw = { PERF_TYPE_RAW, .config = count - 1 - i };

		assert_ok(catalog_add(&catalog, &raw, i ? NULL : "given"));
		put_format(info, "other%u,5,%u\n%u,4,%u\nlate,4,%u\n", i, i, i, i, i);
	}
	put_char(info, '\0');
	assert_ok(features_name_events(&features, &catalog));
	assert_string_equal(catalog.events.items[0].name, "given");
	for (unsigned i = 1; i < count; i++)
		assert_int_equal(strtoul(catalog.events.items[i].name, NULL, 10), count - 1 - i);
}

TEST(round_trips)
{
	static const size_t rounds[] = { 1, KiB(64), KiB(1200), 100, KiB(256) };
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		AUTO_RECORDING struct recording recording;
		AUTO_INPUT struct input input;

		recording_start(&recording, forms[i]);
		for (size_t j = 0; j < ARRAY_SIZE(rounds); j++)
			add_round(&recording, &seed, rounds[j], j % 2 ? 64 : RECORD_MAX_SIZE);
		recording_finish(&recording);
		input_open(&input, &recording, recording.file.size);
		input_drain(&input);
		assert_int_equal(input.matched, recording.records.size);
		assert_null(reader_damage(input.reader));
		expect_events(reader_catalog(input.reader));
		expect_features(reader_features(input.reader), &recording.features);
	}
}

TEST(records_last_for_two_rounds)
{
	struct held {
		const struct perf_event_header *record;
		size_t offset, round;
	};
	uint64_t seed = 2;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		AUTO_RECORDING struct recording recording;
		AUTO_INPUT struct input input;
		AUTO_VEC VEC(struct held) all = { 0 };
		size_t round = 0;

		recording_start(&recording, forms[i]);
		for (int j = 0; j < 5; j++)
			add_round(&recording, &seed, j % 2 ? KiB(100) : KiB(1500), KiB(32));
		recording_finish(&recording);
		input_open(&input, &recording, recording.file.size);
		for (const struct perf_event_header *record; (record = input_next(&input));) {
			struct held new = { record, input.matched - record->size, round };

			if (record->type == PERF_RECORD_SAMPLE)
				assert_true(vec_push(&all, new));
			/* The round before this one is still the caller's when this one ends. */
			vec_each(held, &all)
				if (record->type == RECORD_FINISHED_ROUND &&
				    held->round + 2 > round)
					expect_record_at(&recording.records, held->offset,
							 held->record);
			round += record->type == RECORD_FINISHED_ROUND;
			reader_recycle(input.reader);
		}
		assert_int_equal(round, 5);
	}
}

TEST(an_unfinished_file_has_all_that_was_flushed)
{
	uint64_t seed = 3;

	for (int level = 0; level <= 1; level++) {
		AUTO_RECORDING struct recording recording;
		AUTO_INPUT struct input input;

		recording_start(&recording, (struct form){ false, level });
		add_round(&recording, &seed, KiB(100), KiB(1));
		add_round(&recording, &seed, 100, 64);
		recording_load(&recording);
		input_open(&input, &recording, recording.file.size);
		input_drain(&input);
		assert_int_equal(input.matched, recording.records.size);
		assert_non_null(reader_damage(input.reader));
		expect_events(reader_catalog(input.reader));
	}
}

/* A pipe has no length, so one that ends between two records looks whole. */
static bool is_between_records(const struct buffer *file, size_t size)
{
	struct cursor cursor = cursor_over(file->data, size);

	take_bytes(&cursor, PIPE_HEADER_SIZE);
	while (cursor_left(&cursor)) {
		struct perf_event_header header;

		take_copy(&cursor, &header, sizeof header);

		struct cursor body = take_cursor(&cursor, header.size - sizeof header);

		if (header.type == RECORD_TRACING_DATA)
			take_bytes(&cursor, take_u32(&body));
	}
	return !cursor.overrun;
}

static void expect_prefixes(const struct recording *recording, size_t records_start)
{
	size_t matched = 0;

	/* A stream costs a thread, so it gets only some of the lengths. */
	for (size_t size = 0; size < recording->file.size;
	     size += recording->form.is_streamed ? 13 : 1) {
		AUTO_INPUT struct input input;

		input_open(&input, recording, size);
		if (!input.reader) {
			assert_true(size < records_start);
			continue;
		}
		input_drain(&input);
		assert_true(input.matched >= matched);
		matched = input.matched;
		assert_int_equal(!reader_damage(input.reader),
				 recording->form.as_pipe &&
					 is_between_records(&recording->file, size));
	}
	assert_true(matched > recording->records.size / 2);
}

TEST(every_truncation_gives_a_prefix_and_says_so)
{
	uint64_t seed = 4;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		AUTO_RECORDING struct recording recording;

		recording_start(&recording, forms[i]);

		size_t records_start = writer_size(recording.writer);

		for (int j = 0; j < 4; j++)
			add_round(&recording, &seed, 60, 32);
		recording_finish(&recording);
		expect_prefixes(&recording, records_start);
	}
}

enum {
	SAMPLES = 12,
	CODE = 0x10000,
};

static void put_sample(struct buffer *out, uint64_t id, uint64_t time)
{
	static const uint64_t chain[] = { PERF_CONTEXT_USER, CODE + 8, CODE + 40, 0 };
	static const uint64_t registers[] = { 0x7000, 0x7000, CODE + KiB(4) };
	static const uint64_t stack[] = { 0x7010, CODE + 40, 0, 0 };
	struct sonde_sample sample = { id,
				       .time = time,
				       .pid = 7,
				       .tid = 7,
				       .ip = CODE + 8,
				       .chain = chain,
				       .chain_length = ARRAY_SIZE(chain) };

	if (time % 2) {
		sample.user_registers =
			(struct sonde_registers){ PERF_SAMPLE_REGS_ABI_64, registers };
		sample.stack = (struct sonde_bytes){ stack, sizeof stack };
		sample.stack_room = sizeof stack;
	}
	sample_encode(out, PERF_RECORD_MISC_USER, &attr, &sample);
}

static void put_task(struct buffer *out, uint32_t type, const struct sonde_sample *trailer)
{
	size_t start = record_begin(out, type, 0);

	put_bytes(out, &(struct task_record){ 8, 7, 8, 7 }, sizeof(struct task_record));
	put_u64(out, trailer->time);
	trailer_encode(out, &attr, trailer);
	record_end(out, start);
}

/* One of each kind of record that the pipeline acts on. */
static void add_profile(struct recording *recording)
{
	static char path[] = "/nonexistent/program", symbol[] = "main";
	struct module module = { 3, MODULE_FILE, .path = path };
	struct sonde_sample trailer = { FIRST_ID, .time = 1, .pid = 7, .tid = 7 };
	struct mmap_record file = { 7, 7, CODE, KiB(4), .protection = PROT_EXEC, .path = path };
	struct mmap_record jit = {
		7, 7, CODE + KiB(4), KiB(4), .protection = PROT_EXEC, .path = "//anon"
	};
	struct buffer *out = writer_records(recording->writer);

	note_put_start(out, &(struct quality){ STACKS_UNWOUND });
	note_put_module(out, &module);
	note_put_function(out, &(struct function){ &module, 0, 32, symbol });
	comm_encode(out, &(struct comm_record){ 7, 7, true, "program" }, &attr, &trailer);
	mmap_encode(out, &file, &attr, &trailer);
	mmap_encode(out, &jit, &attr, &trailer);
	lost_encode(out, 5, &attr, &trailer);
	put_task(out, PERF_RECORD_FORK, &trailer);
	put_task(out, PERF_RECORD_EXIT, &trailer);
	for (size_t i = 0; i < SAMPLES; i++) {
		put_sample(out, FIRST_ID + i % 4, 2 + i);
		if (i % 4 == 3)
			assert_ok(writer_flush(recording->writer));
	}
	note_put_quality(out, &(struct quality){ .cuts[CUT_NO_CFI] = { 1, &module } });
}

static struct sonde_error *count_sample(void *count, const struct item *item)
{
	if (item->record->type != PERF_RECORD_SAMPLE)
		return NULL;
	++*(size_t *)count;
	assert_non_null(item->leaf.function);
	for (size_t i = 0; i < item->depth; i++)
		assert_non_null(item->frames[i].function);
	return NULL;
}

static struct sonde_error *replay_bytes(const void *bytes, size_t size, size_t *samples)
{
	AUTO_CLOSE int fd = file_of(bytes, size);
	CLEANUP(replay_close) struct replay replay;

	*samples = 0;
	TRY(replay_open(&replay, path_of(fd), false));
	return replay_run(&replay, count_sample, samples);
}

/* Flipped bits seldom make the extreme sizes and counts, so some fields are set outright. */
static void corrupt(char *bytes, size_t size, uint64_t *seed)
{
	static const uint64_t values[] = { 0, 8, RECORD_ATTR, RECORD_COMPRESSED, BIT(61), -8, -1 };
	size_t width = 1 << random_below(seed, 4);
	size_t at = random_below(seed, size / width) * width;

	if (size < width)
		return;
	if (random_below(seed, 2))
		memcpy(bytes + at, &values[random_below(seed, ARRAY_SIZE(values))], width);
	else
		bytes[at] ^= (char)BIT(random_below(seed, 8));
}

/* CORRUPTIONS in the environment makes it a longer search. */
TEST(corruption_is_survived)
{
	long rounds = strtol(getenv("CORRUPTIONS") ?: "80", NULL, 10);
	uint64_t seed = 5;

	for (size_t i = 0; i < ARRAY_SIZE(forms) && !forms[i].is_streamed; i++) {
		AUTO_RECORDING struct recording recording;
		const struct buffer *file = &recording.file;
		size_t samples;
		long refused = 0;

		recording_start(&recording, forms[i]);
		add_profile(&recording);
		recording_finish(&recording);
		assert_ok(replay_bytes(file->data, file->size, &samples));
		assert_int_equal(samples, SAMPLES);
		for (long round = 0; round < rounds; round++) {
			AUTO_FREE char *bytes = exact_copy(file->data, file->size);

			for (long count = 0; count <= round % 6; count++)
				corrupt(bytes, file->size, &seed);
			refused += failed(replay_bytes(bytes, file->size, &samples));
		}
		assert_in_range(refused, 1, rounds - 1);
	}
}

static void put_attr_record(struct buffer *out, uint64_t id)
{
	size_t start = record_begin(out, RECORD_ATTR, 0);

	put_bytes(out, &attr, attr.size);
	put_u64(out, id);
	record_end(out, start);
}

/* While there is one event, any id is taken for its own. */
TEST(a_late_event_may_leave_a_waiting_sample_without_one)
{
	AUTO_BUFFER struct buffer file = { 0 };
	size_t samples;

	put_text(&file, PERFDATA_MAGIC);
	put_u64(&file, PIPE_HEADER_SIZE);
	put_attr_record(&file, 1);
	put_sample(&file, 99, 2);
	put_attr_record(&file, 2);
	assert_true(failed(replay_bytes(file.data, file.size, &samples)) || samples == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_of_many_events_gets_the_first_name_for_its_config),
		cmocka_unit_test(round_trips),
		cmocka_unit_test(records_last_for_two_rounds),
		cmocka_unit_test(an_unfinished_file_has_all_that_was_flushed),
		cmocka_unit_test(every_truncation_gives_a_prefix_and_says_so),
		cmocka_unit_test(corruption_is_survived),
		cmocka_unit_test(a_late_event_may_leave_a_waiting_sample_without_one),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
