/* Tracepoints' print formats, against printf and against what the kernel's documentation shows. */
#include "output/tracepoint/tracepoint_formats.h"

#include "support.h"

enum {
	ID = 7,
	CONSTANT_ADDRESS = 0x1234,
	FUNCTION_ADDRESS = 0x5000,
};

struct record {
	uint64_t common, number;
	char name[8];
	uint8_t bytes[16];
	uint32_t path_place;
	char path[12];
};

static const char fields[] =
	"name: test\nID: 7\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:long number;\toffset:8;\tsize:8;\tsigned:1;\n"
	"\tfield:char name[8];\toffset:16;\tsize:8;\tsigned:0;\n"
	"\tfield:u8 bytes[16];\toffset:24;\tsize:16;\tsigned:0;\n"
	"\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;\n\n";

static const struct record example = {
	.number = 5,
	.name = "8 bytes!",
	.bytes = { 0x20, 1, 0xd, 0xb8, [15] = 1 },
	.path_place = 6 << 16 | offsetof(struct record, path),
	.path = "/a\033\nb",
};

static void put_tracing_data(struct buffer *out, const char *print_format)
{
	static const char constants[] = "0x1234 : \"a constant\\n\"\n";

	put_string(out, "\x17\x08\x44tracing0.6");
	put_bytes(out, "\0\x08\0\x10\0\0", 6);
	put_string(out, "header_page");
	put_u64(out, 0);
	put_string(out, "header_event");
	put_u64(out, 0);
	put_u32(out, 0);
	put_u32(out, 1);
	put_string(out, "system");
	put_u32(out, 1);
	put_u64(out, strlen(fields) + strlen("print fmt: \n") + strlen(print_format));
	put_format(out, "%sprint fmt: %s\n", fields, print_format);
	put_u32(out, 0);
	put_u32(out, (uint32_t)strlen(constants));
	put_text(out, constants);
}

static const char *find_function(void *finder, uint64_t address, uint64_t *offset)
{
	(void)finder;
	*offset = address - FUNCTION_ADDRESS;
	return *offset < 16 ? "schedule" : NULL;
}

/* False if the formats are refused. */
static bool put_example(struct buffer *out, const struct buffer *data, const struct record *record,
			size_t size)
{
	CLEANUP(trace_formats_free)
	struct trace_formats formats = { .context.find_function = find_function };
	AUTO_FREE void *raw = exact_copy(record, size);

	if (failed(trace_formats_read(&formats, cursor_over(data->data, data->size))))
		return false;
	if (trace_format_of(&formats, ID))
		put_trace(out, trace_format_of(&formats, ID),
			  &(struct trace_record){ &formats.context, { raw, size } });
	return true;
}

static void assert_prints(const char *print_format, uint64_t number, const char *expected)
{
	AUTO_BUFFER struct buffer data = { 0 }, out = { 0 };
	struct record record = example;

	record.number = number;
	put_tracing_data(&data, print_format);
	assert_true(put_example(&out, &data, &record, sizeof record));
	assert_string_equal(buffer_text(&out), expected);
}

#define NUMBER_FORMATS "%d|%5u|%-6x|%08X|%#x|%#010llx|%03o|%#o|%+d|%.4d|%05d|%hd|%hhu|%ld|%llu|%%"

TEST(numbers_equal_printfs)
{
	AUTO_BUFFER struct buffer format = { 0 };
	uint64_t seed = 1;

	put_format(&format, "\"%s\"", NUMBER_FORMATS);
	for (int i = 0; i < 15; i++)
		put_text(&format, ", REC->number");
	for (int shift = 0; shift <= 64; shift += 2) {
		unsigned long long wide = shift < 64 ? next_random(&seed) >> shift : 0;
		AUTO_BUFFER struct buffer expected = { 0 };

		wide = shift % 4 ? -wide : wide;

		int n = (int)wide;

		put_format(&expected, NUMBER_FORMATS, n, n, n, n, n, wide, n, n, n, n, n, (short)n,
			   (unsigned char)n, (long)wide, wide);
		assert_prints(buffer_text(&format), wide, buffer_text(&expected));
	}
}

TEST(strings_are_bounded_and_printable)
{
	assert_prints("\"%s|%s\", REC->name, __get_str(path)", 0, "8 bytes!|/a\\x1b\\x0ab");
	assert_prints("\"%-10s|%10s|%.*s\", REC->name, REC->name, REC->number, REC->name", 3,
		      "8 bytes!  |  8 bytes!|8 b");
	assert_prints("\"%s\", REC->number", CONSTANT_ADDRESS, "a constant");
	assert_prints("\"\\r\\t\\\"%c\\\"\", REC->number", 7, "\\x0d\t\"\\x07\"");
}

TEST(flags_symbols_and_arrays)
{
	static const char flags[] = "\"%s\", REC->number ? __print_flags(REC->number, \"|\", {1, "
				    "\"A\"}, {1 << 2, \"C\"}) "
				    ": \"none\"";
	static const char symbols[] = "\"%s\", __print_symbolic(REC->number, {0, \"ZERO\"})";

	assert_prints(flags, 0, "none");
	assert_prints(flags, 0x15, "A|C|0x10");
	assert_prints(symbols, 0, "ZERO");
	assert_prints(symbols, 10, "0xa");
	assert_prints("\"%s %s %d\", __print_hex(REC->bytes, 2), __print_array(REC->bytes, 2, 2), "
		      "REC->bytes[REC->number]",
		      2, "20 01 {0x120,0xb80d} 13");
}

TEST(pointers)
{
	assert_prints("\"%pS %ps %p\", REC->number, REC->number, 0", FUNCTION_ADDRESS + 4,
		      "schedule+0x4 schedule (nil)");
	assert_prints("\"%pS\", REC->number", 16, "0x10");
	assert_prints(
		"\"%pI4 %pI6c %pM %pU\", REC->bytes, REC->bytes, REC->bytes, REC->bytes", 0,
		"32.1.13.184 2001:db8::1 20:01:0d:b8:00:00 20010db8-0000-0000-0000-000000000001");
}

TEST(a_format_beyond_the_parser_gives_its_fields)
{
	assert_prints(
		"\"%s\", unheard_of(REC->number)", (uint64_t)-2,
		"[FAILED TO PARSE] number=-2 name=8 bytes! bytes=ARRAY[20, 01, 0d, b8, 00, 00, "
		"00, 00, 00, 00, 00, 00, 00, 00, 00, 01] path=ARRAY[2f, 61, 1b, 0a, 62, 00]");
}

TEST(bad_arithmetic_gives_zero)
{
	assert_prints("\"%d %d %d %d\", 8 / REC->number, 8 % REC->number, REC->bytes[99999], "
		      "REC->missing",
		      0, "0 0 0 0");
}

TEST(a_format_that_overflows_the_parsers_stack_does_no_harm)
{
	AUTO_BUFFER struct buffer format = { 0 }, data = { 0 }, out = { 0 };

	put_text(&format, "\"%d\", ");
	put_repeated(&format, '(', MiB(1));
	put_tracing_data(&data, buffer_text(&format));
	if (put_example(&out, &data, &example, sizeof example))
		assert_true(starts_with(buffer_text(&out), "[FAILED TO PARSE]"));
}

TEST(random_records_stay_printable)
{
	AUTO_BUFFER struct buffer data = { 0 };
	uint64_t seed = 2;

	put_tracing_data(&data,
			 "\"%s %s %*d %s %pISpc %s\", REC->name, __get_str(path), REC->number, "
			 "REC->bytes[REC->number & 31], __print_hex(REC->bytes, REC->number), "
			 "REC->bytes, __print_array(__get_dynamic_array(path), REC->number, "
			 "REC->bytes[0])");
	for (int round = 0; round < 200; round++) {
		AUTO_BUFFER struct buffer noise = { 0 }, out = { 0 };
		struct record record;

		put_random(&noise, &seed, sizeof record);
		memcpy(&record, noise.data, sizeof record);
		record.path_place &= round % 2 ? UINT32_MAX : 0xff003f;
		assert_true(
			put_example(&out, &data, &record, random_below(&seed, sizeof record + 1)));
		assert_in_range(out.size, 5, KiB(8));
		for (size_t i = 0; i < out.size; i++)
			assert_in_range((uint8_t)out.data[i], ' ', '~');
	}
}

TEST(cut_data_is_refused)
{
	AUTO_BUFFER struct buffer data = { 0 }, out = { 0 };

	put_tracing_data(&data, "\"%d\", REC->number");
	for (size_t size = data.size - 1; size >= 16; size -= 16) {
		data.size = size;
		assert_false(put_example(&out, &data, &example, sizeof example));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_equal_printfs),
		cmocka_unit_test(strings_are_bounded_and_printable),
		cmocka_unit_test(flags_symbols_and_arrays),
		cmocka_unit_test(pointers),
		cmocka_unit_test(a_format_beyond_the_parser_gives_its_fields),
		cmocka_unit_test(bad_arithmetic_gives_zero),
		cmocka_unit_test(a_format_that_overflows_the_parsers_stack_does_no_harm),
		cmocka_unit_test(random_records_stay_printable),
		cmocka_unit_test(cut_data_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
