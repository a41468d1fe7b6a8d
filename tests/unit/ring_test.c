/* A ring in ordinary memory, with this test in the place of the kernel. */
#include "kernel/ring.h"

#include "support.h"

struct bench {
	struct perf_event_mmap_page control;
	struct ring ring;
	uint8_t *data;
	struct ring_scratch *scratch;
	struct buffer written; /* every record, without the wrap */
	size_t read;
	uint64_t seed;
};

static void bench_start(struct bench *bench, size_t size, uint64_t position)
{
	*bench = (struct bench){ { .data_head = position, .data_tail = position }, .seed = 1 };
	bench->data = malloc(size);
	bench->scratch = malloc(sizeof *bench->scratch);
	bench->ring = (struct ring){ &bench->control, bench->data, size };
}

static void bench_free(struct bench *bench)
{
	free(bench->data);
	free(bench->scratch);
	buffer_free(&bench->written);
}

/* False if the reader has not left room for it. */
static bool write_record(struct bench *bench, size_t size)
{
	struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, size };
	struct perf_event_mmap_page *control = &bench->control;
	size_t start = bench->written.size;

	if (control->data_head - control->data_tail + size > bench->ring.size)
		return false;
	put_bytes(&bench->written, &header, sizeof header);
	put_random(&bench->written, &bench->seed, size - sizeof header);
	for (size_t i = 0; i < size; i += 8, control->data_head += 8)
		memcpy(bench->data + control->data_head % bench->ring.size,
		       bench->written.data + start + i, 8);
	return true;
}

/* False at the end of the pass. */
static bool read_record(struct bench *bench, struct ring_pass *pass)
{
	const struct perf_event_header *record = ring_next(pass, bench->scratch);

	if (!record)
		return false;
	assert_in_range(record->size, sizeof *record, bench->written.size - bench->read);
	assert_true(memcmp(record, bench->written.data + bench->read, record->size) == 0);
	bench->read += record->size;
	return true;
}

TEST(a_record_may_wrap_anywhere)
{
	static const size_t sizes[] = { 8, 16, 24, 4096, 65520, 65528 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];
		size_t before_end[] = { 0, 8, 16, size / 16 * 8, size - 8, size, size + 8 };

		for (size_t j = 0; j < ARRAY_SIZE(before_end); j++) {
			CLEANUP(bench_free) struct bench bench;

			bench_start(&bench, KiB(64), KiB(64) - before_end[j]);
			assert_true(write_record(&bench, size));

			struct ring_pass pass = ring_begin(&bench.ring);

			assert_true(read_record(&bench, &pass));
			assert_false(read_record(&bench, &pass));
		}
	}
}

TEST(laps_lose_nothing)
{
	static const size_t ring_sizes[] = { KiB(4), KiB(64), KiB(256) };

	for (size_t i = 0; i < ARRAY_SIZE(ring_sizes); i++) {
		CLEANUP(bench_free) struct bench bench;
		uint64_t start = -(uint64_t)(3 * ring_sizes[i]); /* the counters wrap too */
		size_t most = MIN(ring_sizes[i], 65528);

		bench_start(&bench, ring_sizes[i], start);
		while (bench.read < 30 * ring_sizes[i]) {
			size_t limit = most >> random_below(&bench.seed, 8);

			while (write_record(&bench, 8 + 8 * random_below(&bench.seed, limit / 8)))
				continue;

			struct ring_pass pass = ring_begin(&bench.ring);

			while (random_below(&bench.seed, 20) && read_record(&bench, &pass))
				continue;
			ring_release(&pass);
			assert_int_equal(bench.control.data_tail, start + bench.read);
		}
	}
}

TEST(a_pass_ends_where_the_head_was_and_frees_nothing_by_itself)
{
	CLEANUP(bench_free) struct bench bench;

	bench_start(&bench, KiB(4), 0);
	assert_true(write_record(&bench, 40));

	struct ring_pass pass = ring_begin(&bench.ring);

	assert_true(write_record(&bench, 24));
	assert_true(read_record(&bench, &pass));
	assert_false(read_record(&bench, &pass));
	assert_int_equal(bench.control.data_tail, 0);
	ring_release(&pass);
	pass = ring_begin(&bench.ring);
	assert_true(read_record(&bench, &pass));
	assert_int_equal(bench.read, 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_may_wrap_anywhere),
		cmocka_unit_test(laps_lose_nothing),
		cmocka_unit_test(a_pass_ends_where_the_head_was_and_frees_nothing_by_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
