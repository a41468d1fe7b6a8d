/* The registers of x86-64, and rules for the code that has no CFI, read from its instructions. */
#include "binary/cfi.h"
#include "binary/plt.h"
#include "unwind/frame_size.h"

/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
/* clang-format on */

#define PUSH_RAX "\x50"
#define PUSH_RBP "\x55"
#define MOV_RSP_RBP "\x48\x89\xe5"
#define MOV_RSP_RBP_REVERSED "\x48\x8b\xec"
#define MOV_RSP_RDI "\x48\x89\xe7"
#define MOV_RBX_RSP "\x48\x89\xdc"
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SUB_8_RSP "\x48\x83\xec\x08"
#define RET "\xc3"
#define PUSH_GOT_SLOT "\xff\x35"
#define JMP_NEAR "\xe9"
#define BND "\xf2"
#define SYSCALL "\x0f\x05"
#define TEST_RAX "\x48\x85\xc0"
#define SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00" SYSCALL

#define LENGTH(code) (sizeof(code) - 1)
#define IS(bytes, code) (memcmp(bytes, code, LENGTH(code)) == 0)

/* The return address lies under `pushes` words. */
#define AFTER_PUSHES(rule_kind, pushes)                                                         \
	{                                                                                       \
		rule_kind, RSP, .saved = 1, .cfa_offset = 8 * (1 + (pushes)), .save_offset = -8 \
	}

/* The caller's frame pointer and the return address lie at a register. */
#define FRAME_RECORD_AT(base)                                                               \
	{                                                                                   \
		RULE_FRAME_POINTER, base, .saved = 3, .cfa_offset = 16, .save_offset = -16, \
					  .words = {                                        \
						  1,                                        \
						  0                                         \
					  }                                                 \
	}

enum {
	AROUND = 16,	    /* how many bytes on each side of an address are looked at */
	SCAN_SIZE = KiB(8), /* how much of a function is searched for a prologue */
	PROLOGUE_SIZE = 32,
};

/* lld and mold give their PLTs no CFI. Only lazy binding pushes: an index, then a GOT slot. */
static struct rule plt_rule(const uint8_t *code)
{
	if (IS(code - 6, PUSH_GOT_SLOT))
		return (struct rule)AFTER_PUSHES(RULE_OFFSETS, 2);
	if (IS(code, PUSH_GOT_SLOT) || IS(code, JMP_NEAR) || IS(code, BND JMP_NEAR))
		return (struct rule)AFTER_PUSHES(RULE_OFFSETS, 1);
	return (struct rule)AFTER_PUSHES(RULE_OFFSETS, 0);
}

/* The dynamic loader is a library, and starts by passing its stack pointer on. */
static bool is_entry_point(struct binary *binary, uint64_t address)
{
	uint8_t code[LENGTH(MOV_RSP_RDI)];

	if (!is_near_entry(binary, address))
		return false;
	binary_read(binary, binary->entry, code, sizeof code);
	return binary->is_program || IS(code, MOV_RSP_RDI);
}

/* A caller is looked up one byte early, so the trampoline may also start just after `code`. */
static bool is_in_sigreturn(const uint8_t *code)
{
	return memmem(code - LENGTH(SIGRETURN), 2 * LENGTH(SIGRETURN) + 1, SIGRETURN,
		      LENGTH(SIGRETURN));
}

/* The interrupted registers are in the ucontext on top of the stack. */
static struct sonde_error *sigreturn_rule(struct rule *rule)
{
	static const uint8_t saved[] = { R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
					 RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP };
	enum {
		FIRST_SAVED_AT = 40
	};
	struct cfi_row row = { { CFI_IS_REGISTER, RSP, .offset = FIRST_SAVED_AT } };

	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		row.registers[saved[i]] =
			(struct cfi_rule){ CFI_AT_OFFSET, .offset = 8 * (int64_t)i };
	return rule_make_general(&row, true, rule);
}

/* glibc ends the CFI of clone just before its system call, as parent and child differ after it. */
static bool is_after_clone(struct binary *binary, uint64_t address, const uint8_t *code)
{
	enum {
		GAP_SIZE = 10
	}; /* syscall; test; jl; jz; ret */
	const uint8_t *found =
		memmem(code - (GAP_SIZE - 1), GAP_SIZE - 1 + LENGTH(SYSCALL TEST_RAX),
		       SYSCALL TEST_RAX, LENGTH(SYSCALL TEST_RAX));
	struct fde before;

	return found && cfi_find(binary, address - (uint64_t)(code - found) - 1, &before);
}

/* makecontext has its function return to the very start of glibc's __start_context. */
static bool is_before_context_start(const uint8_t *code)
{
	return IS(code + 1, MOV_RBX_RSP) || IS(code + 1, ENDBR64 MOV_RBX_RSP);
}

/*
 * The linker pastes _init and _fini together from pieces, each as the whole of its section. The
 * first piece makes room for one word, the last undoes that and returns, and any others only call.
 */
static bool find_pasted_rule(const struct binary *binary, const char *section, uint64_t address,
			     struct rule *rule)
{
	uint8_t code[LENGTH(ENDBR64 SUB_8_RSP)];
	GElf_Shdr header;

	if (!section_named(binary->file.elf, section, &header) ||
	    address - header.sh_addr >= header.sh_size)
		return false;
	binary_read(binary, header.sh_addr, code, sizeof code);

	size_t first = IS(code, ENDBR64) ? LENGTH(ENDBR64) : 0, at = address - header.sh_addr;
	bool has_room = at > first && at < header.sh_size - LENGTH(RET);

	*rule = (struct rule)AFTER_PUSHES(RULE_OFFSETS, has_room);
	return IS(code + first, SUB_8_RSP) || IS(code + first, PUSH_RAX);
}

static bool sets_frame_pointer(const uint8_t *code)
{
	return IS(code, MOV_RSP_RBP) || IS(code, MOV_RSP_RBP_REVERSED);
}

/* Where the function has its "push %rbp" and "mov %rsp, %rbp". False if it has none. */
static bool find_prologue(const struct binary *binary, struct code_range function, uint64_t *push,
			  uint64_t *mov)
{
	uint8_t code[SCAN_SIZE + LENGTH(MOV_RSP_RBP)];
	size_t size = MIN(function.end - function.start, SCAN_SIZE);

	binary_read(binary, function.start, code, size + LENGTH(MOV_RSP_RBP));
	for (size_t at = 1; at < size; at++) {
		size_t reach = MIN(at, PROLOGUE_SIZE);
		const uint8_t *pushed = sets_frame_pointer(code + at)
						? memrchr(code + at - reach, *PUSH_RBP, reach)
						: NULL;

		if (pushed) {
			*push = function.start + (uint64_t)(pushed - code);
			*mov = function.start + at;
			return true;
		}
	}
	return false;
}

/* For where no symbol tells, as in the start-up code that every stripped library has. */
static bool looks_like_function_start(const uint8_t *code)
{
	const uint8_t *mark =
		memmem(code - AROUND, AROUND + LENGTH(ENDBR64), ENDBR64, LENGTH(ENDBR64));

	return IS(code, PUSH_RBP MOV_RSP_RBP) || IS(code, SUB_8_RSP) ||
	       (mark && !memchr(mark, *PUSH_RBP, (size_t)(code - mark)));
}

/*
 * Following %rbp out of a function that has not set it would skip the caller, and give a stack
 * that looks whole and is wrong. So where the function's bounds are known, look first.
 */
static struct rule frame_pointer_rule(const struct binary *binary, uint64_t address,
				      struct code_range function, const uint8_t *code)
{
	bool is_whole_function = function.name && !strstr(function.name, ".cold");
	uint64_t push = 0, mov = 0;

	if (is_whole_function && !find_prologue(binary, function, &push, &mov))
		return (struct rule)AFTER_PUSHES(RULE_FRAMELESS, 0);
	if (sets_frame_pointer(code) || (address > push && address <= mov))
		return (struct rule)FRAME_RECORD_AT(RSP);
	if (address <= push || IS(code, RET) ||
	    (!is_whole_function && looks_like_function_start(code)))
		return (struct rule)AFTER_PUSHES(RULE_MAYBE_FRAMELESS, 0);
	return arch_x86_64.frame_pointer;
}

static struct sonde_error *rule_from_code(struct binary *binary, uint64_t address,
					  struct code_range function, struct rule *rule)
{
	uint8_t bytes[2 * AROUND];
	const uint8_t *code = bytes + AROUND;

	binary_read(binary, address - AROUND, bytes, sizeof bytes);
	if (plt_contains(binary, address))
		*rule = plt_rule(code);
	else if (is_entry_point(binary, address) ||
		 (!function.name && is_before_context_start(code)))
		*rule = (struct rule){ RULE_OUTERMOST };
	else if (is_in_sigreturn(code))
		return sigreturn_rule(rule);
	else if (is_after_clone(binary, address, code))
		*rule = (struct rule)AFTER_PUSHES(RULE_CLONE, 0);
	else if (!find_pasted_rule(binary, ".init", address, rule) &&
		 !find_pasted_rule(binary, ".fini", address, rule))
		*rule = frame_pointer_rule(binary, address, function, code);
	return NULL;
}

/* The length of an indirect call, from its ModRM and SIB bytes. */
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	bool is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;

	return 2 + has_sib + (mode == 2 || is_absolute ? 4 : mode == 1);
}

static bool follows_call(const struct binary *binary, uint64_t address)
{
	enum {
		CALL_NEAR = 0xe8,
		CALL_NEAR_SIZE = 5,
		GROUP_5 = 0xff,
		LONGEST = 7
	};
	uint8_t bytes[LONGEST + 1];
	const uint8_t *end = bytes + LONGEST;

	binary_read(binary, address - LONGEST, bytes, sizeof bytes);
	for (size_t size = 2; size <= LONGEST; size++) {
		const uint8_t *call = end - size;

		if (call[0] == GROUP_5 && (call[1] >> 3 & 7) == 2 &&
		    indirect_call_size(call[1], call[2]) == size)
			return true;
	}
	return end[-CALL_NEAR_SIZE] == CALL_NEAR;
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.sampled_registers = 0xff01ff, /* not the flags and segments, which are bits 9 to 15 */
	.dwarf_by_sampled = { RAX + 1, RBX + 1, RCX + 1, RDX + 1, RSI + 1, RDI + 1, RBP + 1,
			      RSP + 1, RIP + 1, [16] = R8 + 1, R9 + 1, R10 + 1, R11 + 1, R12 + 1,
			      R13 + 1, R14 + 1, R15 + 1 },
	.sampled_pc = 8,
	.sampled_sp = 7,
	.register_count = RIP + 1,
	.pc = RIP,
	.sp = RSP,
	.syscall_result = RAX,
	.preserved = { RIP, RBP, RBX, R12, R13, R14, R15 },
	.preserved_count = 7,
	.frame_pointer = FRAME_RECORD_AT(RBP),
	.rule_from_code = rule_from_code,
	.follows_call = follows_call,
	.cfa_from_sp = x86_64_cfa_from_sp,
};
