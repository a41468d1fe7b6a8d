/* Printable text; names, against c++filt's; call trees, against plain stacks; ratios of counts. */
#include <locale.h>

#include "analysis/ranking.h"
#include "analysis/tally.h"
#include "output/labels.h"
#include "output/text.h"

#include "support.h"

static void use_utf8(void)
{
	if (!setlocale(LC_CTYPE, "C.UTF-8")) {
		print_message("the locale C.UTF-8 is not installed\n");
		skip();
	}
}

TEST(only_printable_characters_pass)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "plain ~text", "plain ~text" },
		{ "é 日本 \U0001f600", "é 日本 \U0001f600" },
		{ "\x1b[2J", "\\x1b[2J" },
		{ "a\tb\r\n\x7f", "a\\x09b\\x0d\\x0a\\x7f" },
		{ "\xc2\x9bm", "\\xc2\\x9bm" },			/* a C1 control */
		{ "\x9bm", "\\x9bm" },				/* the same, as a bare byte */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },		/* the line separator */
		{ "\xc0\x9b", "\\xc0\\x9b" },			/* an overlong escape */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },		/* a surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* beyond Unicode */
		{ "x\xe6\x97", "x\\xe6\\x97" },			/* cut short */
		{ "\xe6é\xff", "\\xe6é\\xff" },
	};

	use_utf8();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *text = exact_copy(cases[i][0], strlen(cases[i][0]) + 1);
		AUTO_BUFFER struct buffer out = { 0 };

		put_printable(&out, text);
		assert_string_equal(buffer_text(&out), cases[i][1]);
	}
}

TEST(random_bytes_become_utf8_without_controls)
{
	uint64_t seed = 1;

	use_utf8();
	for (int round = 0; round < 3000; round++) {
		AUTO_BUFFER struct buffer in = { 0 };
		AUTO_BUFFER struct buffer out = { 0 };
		wchar_t wide[4 * 24 + 1];

		put_random(&in, &seed, 24);
		put_printable(&out, buffer_text(&in));

		size_t count = mbstowcs(wide, buffer_text(&out), ARRAY_SIZE(wide));

		assert_in_range(count, 0, ARRAY_SIZE(wide) - 1);
		assert_true(out.size >= strlen(buffer_text(&in)));
		for (size_t i = 0; i < count; i++)
			assert_true((wide[i] >= ' ' && wide[i] <= '~') || wide[i] >= 0xa0);
	}
}

TEST(widths_count_columns)
{
	AUTO_BUFFER struct buffer out = { 0 };

	use_utf8();
	assert_int_equal(text_width("aé日"), 4);
	put_aligned(&out, "日", 4);
	put_aligned(&out, "é", -3);
	put_at_most(&out, "日本語の", 6);
	put_at_most(&out, "|日本", 5);
	assert_string_equal(buffer_text(&out), "  日é  ...の|日本");
}

struct name {
	const char *symbol, *full, *brief;
};

static bool has_label(const char *symbol, enum label_style style, const char *expected)
{
	CLEANUP(labels_free) struct labels labels = { style };
	struct function function = { .symbol = (char *)symbol };
	struct label label = label_of_function(&labels, &function);

	assert_int_equal(label.size, strlen(label.text));
	if (!equal(label.text, expected))
		print_error("%s is \"%s\", not \"%s\"\n", symbol, label.text, expected);
	return equal(label.text, expected);
}

static void expect_names(const struct name *names, size_t count)
{
	size_t wrong = 0;

	for (size_t i = 0; i < count; i++) {
		wrong += !has_label(names[i].symbol, LABELS_FULL, names[i].full);
		wrong += !has_label(names[i].symbol, LABELS_SHORT, names[i].brief);
	}
	assert_int_equal(wrong, 0);
}

TEST(cpp_names)
{
	static const struct name names[] = {
		{ "main", "main", "main" },
		{ "_Znot_mangled", "_Znot_mangled", "_Znot_mangled" },
		{ "bell\a", "bell\\x07", "bell\\x07" },
		{ "_Z1fv@plt", "f()@plt", "f@plt" },
		{ "_Z1fv.cold", "f() [clone .cold]", "f" },
		{ "_ZN1n3boxINS0_IcEEE3getEv", "n::box<n::box<char> >::get()", "n::box<>::get" },
		{ "_ZN1n3boxIiE3putIcEEvT_", "void n::box<int>::put<char>(char)",
		  "n::box<>::put<>" },
		{ "_ZNK1n3boxIiEltEi", "n::box<int>::operator<(int) const", "n::box<>::operator<" },
		{ "_ZN1n3boxIiEleEi", "n::box<int>::operator<=(int)", "n::box<>::operator<=" },
		{ "_ZN1n3boxIiElsEi", "n::box<int>::operator<<(int)", "n::box<>::operator<<" },
		{ "_ZN1n3boxIiErsEi", "n::box<int>::operator>>(int)", "n::box<>::operator>>" },
		{ "_ZN1n3boxIiEptEv", "n::box<int>::operator->()", "n::box<>::operator->" },
		{ "_ZZN1n4eachIiEEvT_ENKUliE_clEi",
		  "n::each<int>(int)::{lambda(int)#1}::operator()(int) const",
		  "n::each<>(int)::{lambda(int)#1}::operator()" },
	};

	expect_names(names, ARRAY_SIZE(names));
}

TEST(cpp_operators_among_templates)
{
	static const struct name names[] = {
		{ "_ZN1nltIiEEbNS_3boxIT_EES3_",
		  "bool n::operator< <int>(n::box<int>, n::box<int>)", "n::operator< <>" },
		{ "_ZN1nlsIiEEvNS_3boxIT_EEc", "void n::operator<< <int>(n::box<int>, char)",
		  "n::operator<< <>" },
		{ "_ZN1n15binary_operatorIiE3runEv", "n::binary_operator<int>::run()",
		  "n::binary_operator<>::run" },
		{ "_ZN1n2byIXadL_ZNKS_3keyltEiEEE4sortEv",
		  "n::by<&(n::key::operator<(int) const)>::sort()", "n::by<>::sort" },
	};

	expect_names(names, ARRAY_SIZE(names));
}

TEST(rust_names)
{
	static const struct name names[] = {
		{ "_ZN4demo5start17hdbf60fb7476b4c60E", "demo::start", "demo::start" },
		{ "_ZN4demo5start17hdbf60fb7476b4c60E.llvm.123", "demo::start", "demo::start" },
		{ "_ZN50_$LT$demo..Stack$LT$T$GT$$u20$as$u20$demo..Run$GT$3run"
		  "28_$u7b$$u7b$closure$u7d$$u7d$17h103dfde3aa9440a2E",
		  "<demo::Stack<T> as demo::Run>::run::{{closure}}",
		  "<demo::Stack<> as demo::Run>::run::{{closure}}" },
		{ "_RNvCsauMP1AnkCw5_4demo5start", "demo::start", "demo::start" },
		{ "_RNCNvXCsauMP1AnkCw5_4demoINtB4_5StackhENtB4_3Run3run0B4_",
		  "<demo::Stack<u8> as demo::Run>::run::{closure#0}",
		  "<demo::Stack<> as demo::Run>::run::{closure#0}" },
		{ "_ZN4core5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$3len17h103dfde3aa9440a2E",
		  "core::slice::<impl [T]>::len", "core::slice::<impl [T]>::len" },
	};

	expect_names(names, ARRAY_SIZE(names));
}

TEST(rust_generic_functions)
{
	static const struct name names[] = {
		{ "_RINvCsauMP1AnkCw5_4demo5applyINtB2_5StackhEEB2_",
		  "demo::apply::<demo::Stack<u8>>", "demo::apply::<>" },
		{ "_RINvCsauMP1AnkCw5_4demo5applyFEhEB2_", "demo::apply::<fn() -> u8>",
		  "demo::apply::<>" },
	};

	expect_names(names, ARRAY_SIZE(names));
}

enum {
	FUNCTIONS = 6,
	STACKS = 200,
	MAX_DEPTH = 10,
};

/* A letter for each function, outermost first. */
struct stack {
	char calls[MAX_DEPTH + 1];
	uint64_t weight;
};

static void grow_tree(struct call_tree *tree, struct stack *stacks, uint64_t *seed)
{
	static struct module module = { .kind = MODULE_FILE };
	static struct function functions[FUNCTIONS];

	for (size_t i = 0; i < FUNCTIONS; i++)
		functions[i] = (struct function){ .module = &module, .index = i };
	assert_ok(call_tree_init(tree));
	for (struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		size_t depth = 1 + random_below(seed, MAX_DEPTH);
		uint32_t node = 0;

		*stack = (struct stack){ .weight = 1 + random_below(seed, 1000) };
		for (size_t i = 0; i < depth; i++) {
			size_t index = random_below(seed, MIN(i + 2, FUNCTIONS));

			stack->calls[i] = (char)('a' + index);
			assert_ok(call_tree_descend(tree, &functions[index], &node));
		}
		tree->nodes.items[node].self += stack->weight;
	}
}

static void expect_cost(const struct function_cost *cost, const struct stack *stacks)
{
	char letter = (char)('a' + cost->function->index);
	uint64_t self = 0, total = 0, depth = UINT64_MAX;

	for (const struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		const char *first = strchr(stack->calls, letter);

		if (!first)
			continue;
		total += stack->weight;
		self += first[strlen(first) - 1] == letter ? stack->weight : 0;
		depth = MIN(depth, (uint64_t)(first - stack->calls + 1));
	}
	assert_int_equal(cost->self, self);
	assert_int_equal(cost->total, total);
	assert_int_equal(cost->depth, depth);
}

TEST(a_stack_counts_once_in_each_total)
{
	uint64_t seed = 2;

	for (int round = 0; round < 20; round++) {
		CLEANUP(call_tree_free) struct call_tree tree;
		AUTO_VEC cost_list costs = { 0 };
		struct stack stacks[STACKS];

		grow_tree(&tree, stacks, &seed);
		assert_ok(function_costs(&tree, &costs));
		assert_int_equal(costs.count, FUNCTIONS);
		vec_each(cost, &costs)
			expect_cost(cost, stacks);
		rank_by_self(&costs);
		for (size_t i = 1; i < costs.count; i++)
			assert_true(costs.items[i - 1].self >= costs.items[i].self);
		rank_by_total(&costs);
		for (size_t i = 1; i < costs.count; i++)
			assert_true(costs.items[i - 1].total >= costs.items[i].total);
	}
}

/* A call to a function that is on the path shortens the path to it. */
static void fold(struct stack *stack)
{
	char path[MAX_DEPTH + 1] = "";

	for (const char *call = stack->calls; *call; call++) {
		char *place = strchrnul(path, *call);

		place[0] = *call;
		place[1] = '\0';
	}
	memcpy(stack->calls, path, sizeof path);
}

/* Takes the weight out of the stacks that have this path. */
static uint64_t take_weight(struct stack *stacks, const function_list *path)
{
	AUTO_BUFFER struct buffer calls = { 0 };
	uint64_t weight = 0;

	vec_each(function, path)
		put_char(&calls, (char)('a' + (*function)->index));
	for (struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		if (equal(stack->calls, buffer_text(&calls))) {
			weight += stack->weight;
			stack->weight = 0;
		}
	}
	return weight;
}

TEST(hot_paths_fold_recursion)
{
	uint64_t seed = 3;

	for (int round = 0; round < 20; round++) {
		CLEANUP(call_tree_free) struct call_tree tree;
		CLEANUP(hot_paths_free) struct hot_paths paths;
		AUTO_VEC function_list path = { 0 };
		struct stack stacks[STACKS];
		uint64_t heavier = UINT64_MAX;

		grow_tree(&tree, stacks, &seed);
		for (size_t i = 0; i < STACKS; i++)
			fold(&stacks[i]);
		assert_ok(hot_paths_find(&tree, &paths));
		for (size_t rank = 0; rank < paths.leaves.count; rank++) {
			uint64_t weight = paths.leaves.items[rank]->self;

			assert_ok(hot_path_at(&paths, rank, &path));
			assert_int_equal(weight, take_weight(stacks, &path));
			assert_in_range(weight, 1, heavier);
			heavier = weight;
		}
		for (size_t i = 0; i < STACKS; i++)
			assert_int_equal(stacks[i].weight, 0);
	}
}

static struct tally_row counted(char *cgroup, uint32_t type, uint64_t config, double value)
{
	return (struct tally_row){ .cgroup = cgroup,
				   .attr = { .type = type, .config = config },
				   .value = { 1, value },
				   .time_running = 1 };
}

TEST(ratios_stay_within_a_cgroup)
{
	char first[] = "first", second[] = "second";
	struct tally_row rows[] = {
		counted(first, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1000),
		counted(first, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1000),
		counted(second, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 10),
		counted(second, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 30),
		counted(second, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 60),
	};
	const struct tally tally = { { rows, ARRAY_SIZE(rows) } };

	assert_float_equal(tally_ratio(&tally, &rows[3]).value, 3, 0.001);
	assert_float_equal(tally_ratio(&tally, &rows[4]).value, 2, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_printable_characters_pass),
		cmocka_unit_test(random_bytes_become_utf8_without_controls),
		cmocka_unit_test(widths_count_columns),
		cmocka_unit_test(cpp_names),
		cmocka_unit_test(cpp_operators_among_templates),
		cmocka_unit_test(rust_names),
		cmocka_unit_test(rust_generic_functions),
		cmocka_unit_test(a_stack_counts_once_in_each_total),
		cmocka_unit_test(hot_paths_fold_recursion),
		cmocka_unit_test(ratios_stay_within_a_cgroup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
