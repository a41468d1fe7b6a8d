/*
 * Our reading of CFI against libdw's, in real binaries; and CFI expressions against results
 * worked out from section 2.5 of DWARF 5.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <link.h>

#include "base/untrusted.h"
#include "binary/cfi.h"
#include "unwind/expression.h"

#include "support.h"

enum {
	RBP = 6,
	RSP = 7,
	R12 = 12,
	RIP = 16,
	ARM64_X19 = 19,
	ARM64_SP = 31,
};

/* A binary as both readers see it. */
struct subject {
	struct binary *binary;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_CFI *eh_frame, *debug_frame;
};

#define AUTO_SUBJECT CLEANUP(subject_close)

static void skip_because(const char *reason, const char *name)
{
	print_message("%s: %s\n", name, reason);
	skip();
	abort();
}

/* A NULL path is the vDSO. */
static void subject_open(struct subject *subject, const char *path, bool with_linkers_index)
{
	struct binary *binary;

	elf_version(EV_CURRENT);
	assert_ok(path ? binary_open(open_regular_file(path), &binary) : binary_open_vdso(&binary));
	if (!binary)
		skip_because("there is no such binary here", path ?: "vDSO");
	if (binary->machine != EM_X86_64 && binary->machine != EM_AARCH64) {
		binary_free(binary);
		skip_because("this test knows only x86-64 and arm64", path ?: "vDSO");
	}
	if (!with_linkers_index)
		binary->fde_index_segment = (struct segment){ 0 };
	assert_ok(cfi_load(binary));
	*subject = (struct subject){ binary, elf_begin(binary->file.fd, ELF_C_READ_MMAP, NULL) };
	subject->eh_frame = dwarf_getcfi_elf(subject->elf);
	subject->dwarf = dwarf_begin_elf(subject->elf, DWARF_C_READ, NULL);
	subject->debug_frame = dwarf_getcfi(subject->dwarf);
}

static void subject_close(struct subject *subject)
{
	dwarf_cfi_end(subject->eh_frame);
	dwarf_end(subject->dwarf);
	elf_end(subject->elf);
	binary_free(subject->binary);
}

/* libdw gives parsed operations, each with its offset in the bytes that we keep. */
static bool is_same_expression(const struct cfi_rule *rule, const Dwarf_Op *ops, size_t count)
{
	struct cursor code = { 0 };

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		code = cursor_over(rule->expression, rule->expression_size);
		take_bytes(&code, op->offset);
		if (take_u8(&code) != op->atom)
			return false;
		if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 &&
		    (uint64_t)take_sleb(&code) != op->number)
			return false;
		if (op->atom == DW_OP_plus_uconst && take_uleb(&code) != op->number)
			return false;
	}
	return count && !code.overrun && !cursor_left(&code);
}

static bool is_same_cfa(const struct cfi_rule *rule, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (rule->kind == CFI_IS_EXPRESSION)
		return is_same_expression(rule, ops, count);
	return rule->kind == CFI_IS_REGISTER && count == 1 && ops->atom == DW_OP_bregx &&
	       ops->number == rule->number && ops->number2 == (uint64_t)rule->offset;
}

/* What follows the CFA that libdw pushes first. */
static bool is_same_from_cfa(const struct cfi_rule *rule, const Dwarf_Op *ops, size_t count)
{
	bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;

	count -= is_value;
	if (rule->kind == (is_value ? CFI_IS_EXPRESSION : CFI_AT_EXPRESSION))
		return is_same_expression(rule, ops, count);
	if (rule->kind != (is_value ? CFI_IS_OFFSET : CFI_AT_OFFSET))
		return false;
	return rule->offset ? count == 1 && ops->atom == DW_OP_plus_uconst &&
				      ops->number == (uint64_t)rule->offset
			    : count == 0;
}

/*
 * To us, a register that the CFI does not mention keeps its value. To libdw, the stack pointer is
 * then the CFA, and most others are undefined (in some releases even rbx).
 */
static bool is_same_register(const struct cfi_rule *rule, Dwarf_Frame *frame, int number,
			     bool is_arm64)
{
	static const struct cfi_rule the_cfa = { CFI_IS_OFFSET };
	bool is_preserved = is_arm64 ? number >= ARM64_X19 && number != ARM64_SP
				     : number == RBP || number >= R12;
	Dwarf_Op memory[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, memory, &ops, &count), 0);
	if (!count && !ops)
		return rule->kind == CFI_SAME_VALUE;
	if (!count)
		return rule->kind == CFI_UNDEFINED ||
		       (rule->kind == CFI_SAME_VALUE && !is_preserved);
	if (ops->atom == DW_OP_regx)
		return rule->kind == CFI_IS_REGISTER && rule->number == ops->number;
	if (number == (is_arm64 ? ARM64_SP : RSP) && rule->kind == CFI_SAME_VALUE)
		rule = &the_cfa;
	return ops->atom == DW_OP_call_frame_cfa && is_same_from_cfa(rule, ops + 1, count - 1);
}

static Dwarf_Frame *their_frame(const struct subject *subject, uint64_t address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(subject->eh_frame, address, &frame) &&
	    dwarf_cfi_addrframe(subject->debug_frame, address, &frame))
		return NULL;
	return frame;
}

/* False if neither reader has a row there. */
static bool compare_at(const struct subject *subject, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = their_frame(subject, address);
	struct cfi_row row = { 0 };
	struct fde fde = { 0 };
	bool has_row = cfi_find(subject->binary, address, &fde) && cfi_row_at(&fde, address, &row);
	bool is_signal_frame, is_arm64 = subject->binary->machine == EM_AARCH64;

	if (has_row != (frame != NULL))
		fail_msg("at %#" PRIx64 " only %s a row", address, frame ? "libdw has" : "we have");
	if (!has_row)
		return false;
	assert_int_equal(fde.cie.return_column,
			 dwarf_frame_info(frame, NULL, NULL, &is_signal_frame));
	assert_int_equal(fde.cie.is_signal_frame, is_signal_frame);
	if (!is_same_cfa(&row.cfa, frame))
		fail_msg("at %#" PRIx64 " the CFA differs", address);
	for (int number = 0; number <= (is_arm64 ? ARM64_SP : RIP); number++)
		if (!is_same_register(&row.registers[number], frame, number, is_arm64))
			fail_msg("at %#" PRIx64 " register %d differs", address, number);
	return true;
}

/* Anywhere in the code, and on both sides of both ends of functions. */
static size_t compare_in(const struct subject *subject, const struct segment *code, uint64_t *seed)
{
	size_t rows = 0;

	for (int round = 0; round < 1500; round++) {
		uint64_t address = code->address + random_below(seed, code->size);
		struct fde fde;

		rows += compare_at(subject, address);
		if (!cfi_find(subject->binary, cfi_next_function(subject->binary, address), &fde))
			continue;
		for (int before = 0; before <= 1; before++) {
			compare_at(subject, fde.start - before);
			compare_at(subject, fde.end - before);
		}
	}
	return rows;
}

static void compare_binary(const char *path)
{
	uint64_t seed = 1;

	for (int with_linkers_index = 0; with_linkers_index <= 1; with_linkers_index++) {
		AUTO_SUBJECT struct subject subject;
		size_t rows = 0;

		subject_open(&subject, path, with_linkers_index);
		vec_each(segment, &subject.binary->segments)
			if (segment->is_executable)
				rows += compare_in(&subject, segment, &seed);
		assert_true(rows > 100);
	}
}

/* The path of the loaded library with this name; else the name, beside libc. */
static const char *library(const char *name)
{
	static char beside_libc[PATH_MAX];

	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const char *file = basename(map->l_name);

		if (equal(file, name))
			return map->l_name;
		if (starts_with(file, "libc.so"))
			snprintf(beside_libc, sizeof beside_libc, "%.*s%s",
				 (int)(file - map->l_name), map->l_name, name);
	}
	return beside_libc;
}

TEST(this_program)
{
	compare_binary("/proc/self/exe");
}

TEST(the_vdso)
{
	compare_binary(NULL);
}

static void a_library(void **name)
{
	compare_binary(library(*name));
}

/* Those that come with the cross compiler. */
TEST(arm64_libraries)
{
	compare_binary("/usr/aarch64-linux-gnu/lib/libc.so.6");
	compare_binary("/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1");
}

#ifdef __x86_64__
/* The instructions that compilers seldom write, and a function that only .debug_frame has. */
__asm__(".pushsection .text\n"
	".globl rare_code, rare_code_end\n"
	".hidden rare_code, rare_code_end\n"
	"rare_code:\n"
	".cfi_startproc\n"
	".cfi_signal_frame\n"
	"nop; .cfi_offset %r12, 16; .cfi_escape 0x14, 13, 3, 0x15, 14, 0x7f\n"
	"nop; .cfi_remember_state; .cfi_register %r15, %rdx; .cfi_def_cfa %rbp, 1000\n"
	"nop; .cfi_remember_state; .cfi_undefined %rip; .cfi_same_value %r12\n"
	".skip 100; .cfi_restore_state\n"
	".skip 300; .cfi_restore_state\n"
	"nop; .cfi_offset 45, -64\n" /* beyond our columns, and r12 modulo their number */
	"nop; .cfi_restore %r12; .cfi_offset %rip, -32\n"
	"nop; .cfi_escape 0x06, 16\n"		     /* restore_extended */
	"nop; .cfi_escape 0x05, 12, 3\n"	     /* offset_extended */
	"nop; .cfi_escape 0x12, 6, 0x7e, 0x2e, 32\n" /* def_cfa_sf, GNU_args_size */
	"nop; .cfi_escape 0x13, 0x7c\n"		     /* def_cfa_offset_sf */
	"nop; .cfi_escape 0x10, 3, 2, 0x76, 0x78\n"  /* expression */
	"nop; .cfi_escape 0x16, 6, 2, 0x77, 0x10\n"  /* val_expression */
	"nop; .cfi_escape 0x0f, 3, 0x77, 8, 0x06\n"  /* def_cfa_expression */
	"nop; .cfi_def_cfa %rsp, 8\n"
	"nop\n"
	".cfi_endproc\n"
	"1: .skip 8\n"
	"rare_code_end:\n"
	".section .debug_frame, \"\", @progbits\n"
	"2: .long 16, -1\n" /* a CIE of version 4 */
	".byte 4, 0, 8, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1\n"
	".long 32, 2b\n" /* an FDE that uses advance_loc4 */
	".quad 1b, 8\n"
	".byte 0x41, 0x0e, 16, 0x86, 2, 0x04, 3, 0, 0, 0, 0x0d, 6\n"
	".popsection");

extern const char rare_code[], rare_code_end[];

TEST(rare_instructions_and_debug_frame)
{
	AUTO_SUBJECT struct subject subject;

	subject_open(&subject, "/proc/self/exe", true);
	for (uintptr_t at = (uintptr_t)rare_code; at < (uintptr_t)rare_code_end; at++)
		assert_true(compare_at(&subject, at - _r_debug.r_map->l_addr));
}
#else
TEST(rare_instructions_and_debug_frame)
{
	skip_because("this test knows only x86-64", "this program");
}
#endif

/* DWARF forbids this, but libgcrypt's assembly does it and means the offset from before. */
TEST(a_cfa_register_may_follow_an_expression)
{
	/* clang-format off */
	static const uint8_t code[] = {
		DW_CFA_def_cfa, RSP, 56,
		DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 8, DW_OP_deref,
		DW_CFA_advance_loc | 1, DW_CFA_def_cfa_register, RSP,
		DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 48,
	};
	/* clang-format on */
	struct fde fde = { .cie.code_alignment = 1,
			   .instructions = cursor_over(code, sizeof code) };

	for (uint64_t address = 1; address <= 2; address++) {
		struct cfi_row row;

		assert_true(cfi_row_at(&fde, address, &row));
		assert_int_equal(row.cfa.kind, CFI_IS_REGISTER);
		assert_int_equal(row.cfa.number, RSP);
		assert_int_equal(row.cfa.offset, 64 - 8 * address);
	}
}

enum {
	STACK = 0x7000,
	CFA = 0x9000,
};

static bool evaluate(const void *code, size_t size, uint64_t pc, uint64_t *result)
{
	static const uint64_t words[] = { 0x1122334455667788, STACK };
	AUTO_FREE uint8_t *copy = exact_copy(code, size);
	struct cfi_rule rule = { CFI_IS_EXPRESSION, .expression_size = size, .expression = copy };
	struct registers registers = { { [RSP] = STACK, [RIP] = pc }, BIT(RSP) | BIT(RIP) };
	struct stack_copy stack = { STACK, (const uint8_t *)words, sizeof words };

	return cfi_rule_evaluate(&rule, &registers, &stack, CFA, result);
}

struct code {
	size_t size;
	uint8_t bytes[24];
};

/* clang-format off */
#define CODE(...) { sizeof((uint8_t[]){ __VA_ARGS__ }), { __VA_ARGS__ } }
/* clang-format on */
#define LIT(value) (DW_OP_lit0 + (value))
#define MINUS(value) DW_OP_const1s, (uint8_t)(-(value))
#define JUMP(opcode, distance) opcode, (uint8_t)(distance), (uint8_t)((uint16_t)(distance) >> 8)
/* Makes the top three values the digits of one number, the topmost first. */
#define DIGITS LIT(10), DW_OP_mul, DW_OP_plus, LIT(10), DW_OP_mul, DW_OP_plus

TEST(expressions)
{
	static const struct {
		int64_t result;
		struct code code;
	} cases[] = {
		{ CFA, CODE(DW_OP_nop) },
		{ CFA + 129, CODE(DW_OP_plus_uconst, 0x81, 1) },
		{ 31, CODE(DW_OP_lit31) },
		{ 0xfe, CODE(DW_OP_const1u, 0xfe) },
		{ -2, CODE(DW_OP_const1s, 0xfe) },
		{ 0x8001, CODE(DW_OP_const2u, 1, 0x80) },
		{ -0x7fff, CODE(DW_OP_const2s, 1, 0x80) },
		{ 0x80000001, CODE(DW_OP_const4u, 1, 0, 0, 0x80) },
		{ -0x7fffffff, CODE(DW_OP_const4s, 1, 0, 0, 0x80) },
		{ 0x0807060504030201, CODE(DW_OP_const8u, 1, 2, 3, 4, 5, 6, 7, 8) },
		{ INT64_MIN, CODE(DW_OP_const8s, 0, 0, 0, 0, 0, 0, 0, 0x80) },
		{ 127, CODE(DW_OP_constu, 0x7f) },
		{ -1, CODE(DW_OP_consts, 0x7f) },

		{ STACK - 8, CODE(DW_OP_breg7, 0x78) },
		{ STACK + 8, CODE(DW_OP_bregx, RSP, 8) },
		{ 0x1122334455667788, CODE(DW_OP_breg7, 8, DW_OP_deref, DW_OP_deref) },
		{ 0x7788, CODE(DW_OP_breg7, 0, DW_OP_deref_size, 2) },
		{ 0, CODE(DW_OP_breg7, 15, DW_OP_deref_size, 1) },

		{ 221, CODE(LIT(1), LIT(2), DW_OP_dup, DIGITS) },
		{ 121, CODE(LIT(1), LIT(2), DW_OP_over, DIGITS) },
		{ 132, CODE(LIT(1), LIT(2), LIT(3), DW_OP_pick, 2, DIGITS) },
		{ 231, CODE(LIT(1), LIT(2), LIT(3), DW_OP_swap, DIGITS) },
		{ 213, CODE(LIT(1), LIT(2), LIT(3), DW_OP_rot, DIGITS) },
		{ 1, CODE(LIT(1), LIT(2), DW_OP_drop) },

		{ 5, CODE(MINUS(5), DW_OP_abs) },
		{ -5, CODE(LIT(5), DW_OP_neg) },
		{ -6, CODE(LIT(5), DW_OP_not) },
		{ -2, CODE(LIT(5), LIT(7), DW_OP_minus) },
		{ -3, CODE(MINUS(7), LIT(2), DW_OP_div) },
		{ -7, CODE(LIT(7), MINUS(1), DW_OP_div) },
		{ INT64_MIN, CODE(LIT(1), DW_OP_const1u, 63, DW_OP_shl, MINUS(1), DW_OP_div) },
		{ 2, CODE(LIT(17), LIT(5), DW_OP_mod) },
		{ 8, CODE(LIT(12), LIT(10), DW_OP_and) },
		{ 14, CODE(LIT(12), LIT(10), DW_OP_or) },
		{ 6, CODE(LIT(12), LIT(10), DW_OP_xor) },
		{ INT64_MAX - 3, CODE(MINUS(8), LIT(1), DW_OP_shr) },
		{ -4, CODE(MINUS(8), LIT(1), DW_OP_shra) },
		{ 0, CODE(LIT(1), DW_OP_const1u, 64, DW_OP_shl) },
		{ -1, CODE(MINUS(8), DW_OP_const1u, 64, DW_OP_shra) },

		{ 1, CODE(LIT(1), JUMP(DW_OP_skip, 1), LIT(2)) },
		{ 1, CODE(LIT(1), LIT(9), JUMP(DW_OP_bra, 1), LIT(2)) },
		{ 2, CODE(LIT(1), LIT(0), JUMP(DW_OP_bra, 1), LIT(2)) },
		/* Doubles 1 five times. */
		{ 32, CODE(LIT(1), LIT(5), DW_OP_swap, LIT(2), DW_OP_mul, DW_OP_swap, LIT(1),
			   DW_OP_minus, DW_OP_dup, JUMP(DW_OP_bra, -10), DW_OP_drop) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t result = 0;

		if (!evaluate(cases[i].code.bytes, cases[i].code.size, 0, &result))
			fail_msg("case %zu has no result", i);
		assert_int_equal(result, cases[i].result);
	}
}

TEST(comparisons_are_signed)
{
	for (int8_t a = -1; a <= 1; a++) {
		const uint8_t cases[][2] = { { DW_OP_lt, a < 0 },  { DW_OP_le, a <= 0 },
					     { DW_OP_eq, a == 0 }, { DW_OP_ne, a != 0 },
					     { DW_OP_ge, a >= 0 }, { DW_OP_gt, a > 0 } };

		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			uint8_t code[] = { DW_OP_const1s, a, LIT(0), cases[i][0] };
			uint64_t result;

			assert_true(evaluate(code, sizeof code, 0, &result));
			assert_int_equal(result, cases[i][1]);
		}
	}
}

/* Each stub has 16 bytes, and has pushed a word from the 11th on. */
TEST(the_expression_of_a_plt)
{
	static const uint8_t code[] = { DW_OP_breg7, 8,		DW_OP_breg16, 0,
					LIT(15),     DW_OP_and, LIT(11),      DW_OP_ge,
					LIT(3),	     DW_OP_shl, DW_OP_plus };

	for (uint64_t pc = 0x1020; pc < 0x1040; pc++) {
		uint64_t cfa;

		assert_true(evaluate(code, sizeof code, pc, &cfa));
		assert_int_equal(cfa, STACK + (pc % 16 < 11 ? 8 : 16));
	}
}

TEST(expressions_without_a_result)
{
	static const struct code cases[] = {
		CODE(DW_OP_drop),
		CODE(DW_OP_drop, DW_OP_drop, LIT(1)),
		CODE(DW_OP_plus),
		CODE(DW_OP_swap),
		CODE(LIT(1), DW_OP_rot),
		CODE(DW_OP_pick, 1),
		CODE(LIT(0), DW_OP_div),
		CODE(LIT(0), DW_OP_mod),
		CODE(DW_OP_const4u, 1, 2),
		CODE(DW_OP_constu, 0x80),
		CODE(DW_OP_breg0, 0),
		CODE(DW_OP_bregx, 64 + RSP, 0),
		CODE(DW_OP_breg7, 9, DW_OP_deref),
		CODE(DW_OP_breg7, 0x7f, DW_OP_deref),
		CODE(DW_OP_breg7, 0, DW_OP_deref_size, 9),
		CODE(LIT(1), DW_OP_call_frame_cfa),
		CODE(DW_OP_skip, 0),
		CODE(JUMP(DW_OP_skip, 1)),
		CODE(JUMP(DW_OP_skip, -4)),
		/* These never end. */
		CODE(JUMP(DW_OP_skip, -3)),
		CODE(LIT(1), JUMP(DW_OP_bra, -4)),
		CODE(LIT(1), JUMP(DW_OP_skip, -4)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t result;

		if (evaluate(cases[i].bytes, cases[i].size, 0, &result))
			fail_msg("case %zu has a result", i);
	}
}

TEST(random_expressions_end)
{
	uint64_t seed = 2;
	int results = 0;

	for (int round = 0; round < 50000; round++) {
		size_t size = 1 + random_below(&seed, 12);
		uint8_t code[12];
		uint64_t result;

		/* Most valid opcodes are low. */
		for (size_t i = 0; i < size; i++)
			code[i] = random_below(&seed, random_below(&seed, 4) ? DW_OP_lit8 : 256);
		results += evaluate(code, size, 0, &result);
	}
	assert_in_range(results, 1000, 49000);
}

TEST(corrupt_frame_sections_stay_in_bounds)
{
	AUTO_SUBJECT struct subject subject;
	uint64_t seed = 3;
	int rows = 0;

	subject_open(&subject, "/proc/self/exe", true);
	for (int round = 0; round < 2000; round++) {
		struct frame_section section = subject.binary->cfi.indexes[0].section;

		section.size = 1 + random_below(&seed, MIN(section.size, 600));

		AUTO_FREE uint8_t *bytes = exact_copy(section.bytes, section.size);

		section.bytes = bytes;
		for (int count = 0; count < round % 16; count++)
			bytes[random_below(&seed, section.size)] = (uint8_t)round + 37 * count;
		for (uint64_t at = 0, next; at < section.size; at = next) {
			struct cfi_row row;
			struct fde fde;

			rows += fde_read(&section, at, &fde) && cfi_row_at(&fde, fde.end - 1, &row);
			next = frame_entry_after(&section, at);
			assert_in_range(next, at + 1, section.size);
		}
	}
	assert_true(rows > 1000);
}

/* clang-format off */
#define LIBRARY(file) { file, a_library, .initial_state = (void *)(file) }
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(this_program),
		cmocka_unit_test(the_vdso),
		LIBRARY("libc.so.6"),
		LIBRARY("ld-linux-x86-64.so.2"),
		LIBRARY("libzstd.so.1"),
		LIBRARY("libstdc++.so.6"),
		LIBRARY("libcrypto.so.3"),
		cmocka_unit_test(arm64_libraries),
		cmocka_unit_test(rare_instructions_and_debug_frame),
		cmocka_unit_test(a_cfa_register_may_follow_an_expression),
		cmocka_unit_test(corrupt_frame_sections_stay_in_bounds),
		cmocka_unit_test(expressions),
		cmocka_unit_test(comparisons_are_signed),
		cmocka_unit_test(the_expression_of_a_plt),
		cmocka_unit_test(expressions_without_a_result),
		cmocka_unit_test(random_expressions_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
