/* The registers of arm64, and rules for the code that has no CFI, read from its instructions. */
#include "binary/arm64_code.h"
#include "binary/plt.h"
#include "unwind/rule.h"

/* clang-format off */
enum { X0, X19 = 19, X20, X21, X22, X23, X24, X25, X26, X27, X28, FP, LR, SP, PC };
/* clang-format on */

#define BLR ARM64(0xfefff000, 0xd63f0000) /* also with authentication */
#define RET ARM64_EXACTLY(0xd65f03c0)
#define RET_SIGNED ARM64(0xfffffbff, 0xd65f0bff)    /* retaa, retab */
#define TAIL_CALL ARM64(0xffffffdf, 0xd61f0200)	    /* br x16, br x17 */
#define SET_FP ARM64(0xffc003ff, 0x910003fd)	    /* add x29, sp, #n */
#define PUSH_PAIR ARM64(0xffff83e0, 0xa9bf03e0)	    /* stp xA, xB, [sp, #-16]! */
#define PAIR_ON_STACK ARM64(0xfe0003e0, 0xa80003e0) /* ldp, stp */
#define WORD_ON_STACK ARM64(0xfe8003e0, 0xf80003e0) /* ldr, str */
#define MOV_X0_SP ARM64_EXACTLY(0x910003e0)
#define CMP_X0_0 ARM64_EXACTLY(0xf100001f)
#define SVC ARM64_EXACTLY(0xd4000001)
#define MOV_X8(number) ARM64_EXACTLY(0xd2800008 | (number) << 5)

enum {
	IS_LOAD = 1 << 22,
	NR_RT_SIGRETURN = 139,
	NR_CLONE = 220,
	NR_CLONE3 = 435,
	NEAR = 6,   /* how many instructions on each side of an address make up an idiom */
	FAR = 1024, /* and how many are searched for what becomes of the link register */
};

/* Reads `reach` instructions on each side of the one at `address`, and returns that one. */
static const uint32_t *read_around(const struct binary *binary, uint64_t address, uint32_t *words,
				   size_t reach)
{
	size_t before = MIN(reach, address / 4);

	memset(words, 0, 4 * (reach - before));
	binary_read(binary, (address / 4 - before) * 4, words + reach - before,
		    4 * (before + 1 + reach));
	return words + reach;
}

static bool is_call(uint32_t instruction)
{
	return arm64_is(instruction, ARM64_BL) || arm64_is(instruction, BLR);
}

static bool is_return(uint32_t instruction)
{
	return arm64_is(instruction, RET) || arm64_is(instruction, RET_SIGNED);
}

/* No linker gives its PLT any CFI. Only the stubs that lead into the loader push. */
static struct rule plt_rule(const uint32_t *code)
{
	for (int at = -1; at >= -NEAR; at--) {
		if (arm64_is(code[at], ARM64_BR) || is_return(code[at]))
			break; /* the end of the stub or function before */
		if (arm64_is(code[at], PUSH_PAIR))
			return (struct rule){ RULE_LINKED, SP, .cfa_offset = 16 };
	}
	return (struct rule){ RULE_LINKED, SP };
}

/* The dynamic loader is a library, and starts by passing its stack pointer on. */
static bool is_entry_point(struct binary *binary, uint64_t address)
{
	uint32_t code[4];
	bool passes_sp = false;

	if (!is_near_entry(binary, address))
		return false;
	binary_read(binary, binary->entry, code, sizeof code);
	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		passes_sp |= arm64_is(code[i], MOV_X0_SP);
	return binary->is_program || passes_sp;
}

/* A caller is looked up one byte early, so the trampoline may also start just after `code`. */
static bool is_in_sigreturn(const uint32_t *code)
{
	for (int at = -2; at <= 1; at++)
		if (arm64_is(code[at], MOV_X8(NR_RT_SIGRETURN)) && arm64_is(code[at + 1], SVC))
			return true;
	return false;
}

/* The interrupted registers are in the ucontext, which follows the siginfo on top of the stack. */
static struct sonde_error *sigreturn_rule(struct rule *rule)
{
	enum {
		X0_SAVED_AT = 128 + 184
	};
	struct cfi_row row = { { CFI_IS_REGISTER, SP, .offset = X0_SAVED_AT } };

	for (int64_t number = X0; number <= PC; number++)
		row.registers[number] = (struct cfi_rule){ CFI_AT_OFFSET, .offset = 8 * number };
	return rule_make_general(&row, true, rule);
}

/* Until it has branched on the result, a new thread runs under the CFI of its parent. */
static bool is_after_clone(const uint32_t *code)
{
	const uint32_t *test = arm64_is(*code, ARM64_B_COND) ? code - 1 : code;

	return arm64_is(*test, CMP_X0_0) && arm64_is(test[-1], SVC) &&
	       (arm64_is(test[-2], MOV_X8(NR_CLONE)) || arm64_is(test[-2], MOV_X8(NR_CLONE3)));
}

/* Where old kernels give the trampoline CFI, it skips the interrupted function. */
static bool cfi_misleads(const struct binary *binary, uint64_t address)
{
	uint32_t words[2 * NEAR + 1];
	const uint32_t *code = read_around(binary, address, words, NEAR);

	return is_in_sigreturn(code) || is_after_clone(code);
}

static bool has_return_above_cfa(const struct cfi_row *row)
{
	return row->cfa.kind == CFI_IS_REGISTER && row->cfa.number == SP &&
	       row->registers[LR].kind == CFI_AT_OFFSET && row->registers[LR].offset == 8;
}

/*
 * The PLT pushes two words for the loader's lazy binding, which in glibc 2.36 leaves them out of
 * its frame. Its first row misses the push altogether, and its last one the pop.
 */
static void mend_row(const struct fde *fde, uint64_t address, struct cfi_row *row)
{
	struct cfi_row next;

	if (address == fde->start && cfi_row_at(fde, address + 4, &next) &&
	    has_return_above_cfa(&next))
		*row = next;
	if (!has_return_above_cfa(row))
		return;
	row->registers[SP] = (struct cfi_rule){ CFI_IS_OFFSET, .offset = 16 };
	if (row->cfa.offset < 0)
		row->registers[LR] = (struct cfi_rule){ CFI_SAME_VALUE };
}

/* Where the return address is, just before an instruction runs. */
enum return_place {
	PLACE_UNKNOWN,
	IN_LINK_REGISTER,
	IN_FRAME_RECORD, /* if the function makes one */
	ELSEWHERE,
};

static enum return_place place_implied_by(uint32_t instruction)
{
	bool is_pair = arm64_is(instruction, PAIR_ON_STACK);
	uint32_t first = arm64_field(instruction, 0, 5);
	uint32_t second = is_pair ? arm64_field(instruction, 10, 5) : first;

	if (is_call(instruction))
		return IN_FRAME_RECORD;
	if (is_return(instruction) || arm64_is(instruction, TAIL_CALL) ||
	    arm64_is(instruction, SET_FP))
		return IN_LINK_REGISTER;
	if ((!is_pair && !arm64_is(instruction, WORD_ON_STACK)) || (first != LR && second != LR))
		return PLACE_UNKNOWN;
	if (!(instruction & IS_LOAD))
		return IN_LINK_REGISTER;
	return first == FP ? IN_FRAME_RECORD : ELSEWHERE;
}

/* In instructions; 0 for all but direct branches. */
static int64_t branch_distance(uint32_t instruction)
{
	if (arm64_is(instruction, ARM64_B))
		return arm64_signed_field(instruction, 0, 26);
	if (arm64_is(instruction, ARM64_B_COND) || arm64_is(instruction, ARM64_CBZ))
		return arm64_signed_field(instruction, 5, 19);
	return arm64_is(instruction, ARM64_TBZ) ? arm64_signed_field(instruction, 5, 14) : 0;
}

static bool falls_through(uint32_t instruction)
{
	return instruction && !arm64_is(instruction, ARM64_B) && !arm64_is(instruction, ARM64_BR) &&
	       !arm64_is(instruction, ARM64_BRK);
}

/*
 * Leaves and early exits run without a frame record, and following the frame pointer there would
 * skip the caller. What the code does next with the link register tells, on whichever path.
 */
static enum return_place look_ahead(const uint32_t *code)
{
	int64_t untried[2 * FAR + 2] = { 0 };
	bool seen[2 * FAR + 1] = { 0 };

	for (size_t count = 1; count;) {
		int64_t at = untried[--count];

		if (at < -FAR || at > FAR || seen[FAR + at])
			continue;
		seen[FAR + at] = true;
		if (place_implied_by(code[at]))
			return place_implied_by(code[at]);
		if (branch_distance(code[at]))
			untried[count++] = at + branch_distance(code[at]);
		if (falls_through(code[at]))
			untried[count++] = at + 1;
	}
	return PLACE_UNKNOWN;
}

static bool makes_frame_record(const struct binary *binary, struct code_range function)
{
	uint32_t code[FAR];
	size_t count = MIN((function.end - function.start) / 4, FAR);

	binary_read(binary, function.start, code, 4 * count);
	for (size_t i = 0; i < count; i++)
		if (arm64_is(code[i], SET_FP))
			return true;
	return false;
}

static struct rule frame_pointer_rule(const struct binary *binary, uint64_t address,
				      struct code_range function, const uint32_t *code)
{
	bool is_whole_function = function.name && !strstr(function.name, ".cold");
	enum return_place found = look_ahead(code);

	if (is_return(*code) || (is_whole_function && address == function.start))
		return (struct rule){ RULE_LINKED, SP };
	if (found == IN_LINK_REGISTER)
		return (struct rule){ RULE_LINKED_UNSIZED, SP };
	if (found == IN_FRAME_RECORD &&
	    (!is_whole_function || makes_frame_record(binary, function)))
		return arch_arm64.frame_pointer;
	return (struct rule){ RULE_NO_FRAME_RECORD };
}

static struct sonde_error *rule_from_code(struct binary *binary, uint64_t address,
					  struct code_range function, struct rule *rule)
{
	uint32_t words[2 * FAR + 1];
	const uint32_t *code = read_around(binary, address, words, FAR);

	if (plt_contains(binary, address))
		*rule = plt_rule(code);
	else if (is_entry_point(binary, address))
		*rule = (struct rule){ RULE_OUTERMOST };
	else if (is_in_sigreturn(code))
		return sigreturn_rule(rule);
	else if (is_after_clone(code))
		*rule = (struct rule){ RULE_CLONE, SP };
	else
		*rule = frame_pointer_rule(binary, address, function, code);
	return NULL;
}

static bool follows_call(const struct binary *binary, uint64_t address)
{
	uint32_t instruction;

	binary_read(binary, address - 4, &instruction, sizeof instruction);
	return is_call(instruction);
}

const struct arch arch_arm64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.sampled_registers = BIT(PC + 1) - 1,
	.dwarf_by_sampled = { 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17,
			      18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33 },
	.sampled_pc = PC,
	.sampled_sp = SP,
	.register_count = PC + 1,
	.pc = PC,
	.sp = SP,
	.syscall_result = X0,
	.preserved = { LR, FP, X19, X20, X21, X22, X23, X24, X25, X26, X27, X28 },
	.preserved_count = 12,
	.has_link_register = true,
	.signs_return_addresses = true,
	.frame_pointer = { RULE_FRAME_POINTER, FP, .saved = 3, .cfa_offset = 16, .save_offset = -16,
			   .words = { 1, 0 } },
	.rule_from_code = rule_from_code,
	.follows_call = follows_call,
	.cfi_misleads = cfi_misleads,
	.mend_row = mend_row,
	.makes_frame_record = makes_frame_record,
};
