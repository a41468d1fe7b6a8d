/* The hash table against a plain array, and the cursor against the DWARF standard's examples. */
#include "base/cursor.h"
#include "base/table.h"

#include "support.h"

enum {
	MAX_KEYS = 300,
};

struct model {
	size_t count;
	uint64_t keys[MAX_KEYS];
	uint64_t values[MAX_KEYS]; /* 0 if the key is absent */
};

static void expect_table(const struct table *table, const struct model *model)
{
	size_t present = 0, visited = 0;

	for (size_t i = 0; i < model->count; i++) {
		const struct table_slot *slot = table_find(table, model->keys[i]);

		assert_int_equal(slot != NULL, model->values[i] != 0);
		assert_int_equal(slot ? slot->number : 0, model->values[i]);
		present += model->values[i] != 0;
	}
	table_each(slot, table)
		visited++;
	assert_int_equal(table->count, present);
	assert_int_equal(visited, present);
	assert_null(table_find(table, TABLE_FREE));
}

/* Few keys make a small table, where runs of collisions often wrap around its end. */
TEST(table_matches_an_array)
{
	uint64_t seed = 1;

	for (int round = 0; round < 60; round++) {
		CLEANUP(table_free) struct table table = { 0 };
		struct model model = { round % 20 ? 8 + round % 9 : MAX_KEYS };

		for (size_t i = 1; i < model.count; i++)
			model.keys[i] = next_random(&seed);
		for (uint64_t step = 1; step < 4 * model.count + 200; step++) {
			size_t i = random_below(&seed, model.count);

			if (random_below(&seed, 5) < 3) {
				struct table_slot *slot = table_insert(&table, model.keys[i]);

				assert_int_equal(slot->number, model.values[i]);
				slot->number = model.values[i] = step;
			} else {
				table_remove(&table, model.keys[i]);
				model.values[i] = 0;
			}
			expect_table(&table, &model);
		}
	}
}

/* Tables 7.7 and 7.8 of DWARF 5, then the extremes and padded forms. */
TEST(leb128)
{
	static const struct {
		bool is_signed;
		int64_t value;
		size_t size;
		const char *bytes;
	} cases[] = {
		{ false, 2, 1, "\x02" },
		{ false, 127, 1, "\x7f" },
		{ false, 128, 2, "\x80\x01" },
		{ false, 129, 2, "\x81\x01" },
		{ false, 12857, 2, "\xb9\x64" },
		{ true, 2, 1, "\x02" },
		{ true, -2, 1, "\x7e" },
		{ true, 127, 2, "\xff\x00" },
		{ true, -127, 2, "\x81\x7f" },
		{ true, 128, 2, "\x80\x01" },
		{ true, -128, 2, "\x80\x7f" },
		{ true, 129, 2, "\x81\x01" },
		{ true, -129, 2, "\xff\x7e" },
		{ false, -1, 10, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" },
		{ true, INT64_MAX, 10, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00" },
		{ true, INT64_MIN, 10, "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f" },
		{ false, 1, 12, "\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00" },
		{ true, -1, 12, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cursor whole = cursor_over(cases[i].bytes, cases[i].size);
		struct cursor cut = cursor_over(cases[i].bytes, cases[i].size - 1);

		assert_int_equal(take_leb(&whole, cases[i].is_signed), cases[i].value);
		assert_int_equal(cursor_left(&whole), 0);
		assert_false(whole.overrun);
		take_leb(&cut, cases[i].is_signed);
		assert_true(cut.overrun);
	}
}

TEST(fields_past_the_end_are_zero)
{
	static const char bytes[] = "\1\2\2\3\3\3\3\4\4\4\4\4\4\4\4text";

	for (size_t size = 0; size <= sizeof bytes; size++) {
		AUTO_FREE void *copy = exact_copy(bytes, size);
		struct cursor cursor = cursor_over(copy, size);

		assert_int_equal(take_u8(&cursor), size >= 1 ? 0x01 : 0);
		assert_int_equal(take_u16(&cursor), size >= 3 ? 0x0202 : 0);
		assert_int_equal(take_u32(&cursor), size >= 7 ? 0x03030303 : 0);
		assert_int_equal(take_u64(&cursor), size >= 15 ? 0x0404040404040404 : 0);
		assert_string_equal(take_string(&cursor), size == sizeof bytes ? "text" : "");
		assert_int_equal(cursor.overrun, size < sizeof bytes);
		assert_int_equal(cursor_left(&cursor), 0);
	}
}

TEST(sizes_that_wrap_are_overruns)
{
	static const uint64_t words[2];
	static const uint64_t counts[] = { 3, BIT(61), BIT(61) + 1, UINT64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct cursor cursor = cursor_over(words, sizeof words);

		assert_null(take_array(&cursor, counts[i], sizeof *words));
		assert_true(cursor.overrun);
	}
}

TEST(an_inner_cursor_has_its_own_end)
{
	struct cursor outer = cursor_over("abcdef", 6);
	struct cursor inner = take_cursor(&outer, 3);

	assert_int_equal(take_u32(&inner), 0);
	assert_true(inner.overrun);
	assert_false(outer.overrun);
	assert_int_equal(take_u8(&outer), 'd');

	inner = take_cursor(&outer, 3);
	assert_true(inner.overrun && outer.overrun);
	assert_int_equal(cursor_left(&inner), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_matches_an_array),
		cmocka_unit_test(leb128),
		cmocka_unit_test(fields_past_the_end_are_zero),
		cmocka_unit_test(sizes_that_wrap_are_overruns),
		cmocka_unit_test(an_inner_cursor_has_its_own_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
