#include <sys/mman.h>

#include "base/file.h"
#include "binary/jit_index.h"
#include "support.h"

enum {
	CODES = 60,
	ADDRESSES = 300
};

static int file_of(const struct buffer *contents)
{
	int fd = memfd_create("test", 0);

	assert_true(file_write(fd, contents->data, contents->size));
	return fd;
}

static const char *name_at(struct jit_index *index, uint64_t address, uint64_t time)
{
	struct jit_match match;

	assert_ok(jit_index_find(index, address, time, &match));
	return match.entry ? match.name : "";
}

static const char *name_by_trying_all(const struct jit_code *codes, uint64_t address, uint64_t time)
{
	const struct jit_code *latest = NULL;

	for (const struct jit_code *code = codes; code < codes + CODES; code++) {
		if (address < code->start || address >= code->end || code->time > time)
			continue;
		if (latest && code->source == JIT_UNTIMED_DUMP && !equal(code->name, latest->name))
			return "";
		if (!latest || code->time >= latest->time)
			latest = code;
	}
	return latest ? latest->name : "";
}

TEST(the_index_agrees_with_trying_every_entry)
{
	static const char *const names[] = { "a", "b", "c", "d", "e" };
	uint64_t seed = 1;

	for (size_t round = 0; round < 300; round++) {
		struct jit_index index = { 0 };
		struct jit_code codes[CODES];
		enum jit_source source = round % JIT_SOURCES;

		for (size_t i = 0; i < CODES; i++) {
			uint64_t start = random_below(&seed, ADDRESSES / 4) * 4;

			codes[i] = (struct jit_code){
				start,
				start + 1 + random_below(&seed, i % 20 ? 12 : ADDRESSES),
				source == JIT_DUMP ? random_below(&seed, 20) : 0,
				i,
				source,
				names[random_below(&seed, ARRAY_SIZE(names))]
			};
			assert_ok(jit_index_add(&index, &codes[i]));
			if (i == CODES / 2) /* more may come after a search */
				name_at(&index, 0, 0);
		}
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			uint64_t time = random_below(&seed, 22);

			assert_string_equal(name_at(&index, address, time),
					    name_by_trying_all(codes, address, time));
		}
		jit_index_free(&index);
	}
}

TEST(a_long_map_loses_no_line)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct jit_index index = { 0 };

	for (unsigned i = 0; i < 50000; i++)
		put_format(&text, "%x 10 %u\n", i * 16, i);
	put_text(&text, "10000000000000000 10 too high\nffffffffffffffff 10 wraps\n0 0 empty\n");

	AUTO_CLOSE int fd = file_of(&text);

	assert_ok(perf_map_read(fd, jit_index_add, &index));
	for (unsigned i = 0; i < 50000; i++)
		assert_int_equal(strtoul(name_at(&index, i * 16U + 15U, 0), NULL, 10), i);
	assert_string_equal(name_at(&index, 0, 0), "0");
	jit_index_free(&index);
}

static void put_words(struct buffer *out, size_t count, const uint64_t *words)
{
	put_bytes(out, words, count * sizeof *words);
}

/* As V8 writes it: lines 7 and 8 from offsets 0 and 4, a load at 0x1000, and a move to 0x2000. */
static void put_dump(struct buffer *out)
{
	put_words(out, 5, (uint64_t[]){ 0x14a695444, 40, 0xdeadbeef, 0, 0 });
	put_words(out, 6, (uint64_t[]){ UINT64_C(71) << 32 | 2, 1, 0x1000, 2, 0x1040, 7 });
	put_string(out, "a.js");
	put_words(out, 2, (uint64_t[]){ 0x1044, 8 });
	put_string(out, "\xff");
	put_words(out, 7, (uint64_t[]){ UINT64_C(58) << 32, 2, 0, 0x1000, 0x1000, 16, 9 });
	put_string(out, "f");
	put_words(out, 8, (uint64_t[]){ UINT64_C(64) << 32 | 1, 5, 0, 0, 0x1000, 0x2000, 16, 9 });
}

static void index_dump(const struct buffer *bytes, struct jit_index *index)
{
	AUTO_CLOSE int fd = file_of(bytes);

	assert_ok(jitdump_read(fd, true, jit_index_add, index));
}

TEST(code_takes_its_name_and_lines_along_when_it_moves)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct jit_index index = { 0 };
	struct jit_match match;
	uint32_t line;

	put_dump(&bytes);
	index_dump(&bytes, &index);
	assert_string_equal(name_at(&index, 0x1000, 1), "");
	assert_string_equal(name_at(&index, 0x1000, 4), "f");
	assert_string_equal(name_at(&index, 0x1000, 5), "");
	assert_ok(jit_index_find(&index, 0x2000, 5, &match));
	for (uint64_t offset = 0; offset < 16; offset++) {
		assert_string_equal(jit_line_at(match.lines, offset, &line), "a.js");
		assert_int_equal(line, offset < 4 ? 7 : 8);
	}
	jit_index_free(&index);
}

TEST(a_damaged_dump_is_no_error)
{
	uint64_t seed = 1;

	for (size_t round = 0; round < 2000; round++) {
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct jit_index index = { 0 };

		put_dump(&bytes);
		for (size_t i = 0; i < 3; i++)
			bytes.data[random_below(&seed, bytes.size)] = (char)next_random(&seed);
		bytes.size -= round % 2 ? random_below(&seed, bytes.size) : 0;
		index_dump(&bytes, &index);
		assert_in_range(strlen(name_at(&index, 0x2000, UINT64_MAX)), 0, bytes.size);
		jit_index_free(&index);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_index_agrees_with_trying_every_entry),
		cmocka_unit_test(a_long_map_loses_no_line),
		cmocka_unit_test(code_takes_its_name_and_lines_along_when_it_moves),
		cmocka_unit_test(a_damaged_dump_is_no_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
