/* arm64 through capstone; and x86, of which it knows less, where there is no Zydis. */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "binary/arm64_code.h"
#include "binary/disassembler_parts.h"

#define FUNCTION(name) __typeof__(cs_##name) *name
#define LOAD(name) (capstone->name = dlsym(library, "cs_" #name))

#define ARM64_MOVZ_OR_MOVN ARM64(0x3f800000, 0x12800000)
#define ARM64_ADR ARM64(0x9f000000, 0x10000000)
#define ARM64_LDR_LITERAL ARM64(0x3b000000, 0x18000000)

struct capstone {
	struct disassembler base;
	FUNCTION(open);
	FUNCTION(option);
	FUNCTION(disasm_iter);
	FUNCTION(close);
	csh handle;
};

/* Most functions of a recent distribution have these, and capstone 4 has no names for them. */
static const char *branch_protection(uint32_t word)
{
	static const struct {
		uint32_t word;
		const char *text;
	} known[] = {
		{ 0xd503233f, "paciasp" },  { 0xd503237f, "pacibsp" },	 { 0xd50323bf, "autiasp" },
		{ 0xd50323ff, "autibsp" },  { 0xd503241f, "bti" },	 { 0xd503245f, "bti    c" },
		{ 0xd503249f, "bti    j" }, { 0xd50324df, "bti    jc" }, { 0xd65f0bff, "retaa" },
		{ 0xd65f0fff, "retab" },    { 0xd50320ff, "xpaclri" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].word == word)
			return known[i].text;
	return NULL;
}

/* capstone 4 leaves it to the reader to shift and invert the constant. */
static void respell_constant(uint32_t word, cs_insn *decoded)
{
	uint64_t value = (uint64_t)arm64_field(word, 5, 16) << 16 * arm64_field(word, 21, 2);
	char *constant = strchr(decoded->op_str, '#');

	if (!constant)
		return;
	value = arm64_field(word, 30, 1) ? value : ~value;
	decoded->mnemonic[strlen("mov")] = '\0';
	snprintf(constant, sizeof decoded->op_str - (size_t)(constant - decoded->op_str),
		 "#0x%" PRIx64, arm64_field(word, 31, 1) ? value : (uint32_t)value);
}

static enum reference arm64_reference(uint32_t word)
{
	if (arm64_is(word, ARM64_BL))
		return REFERS_BY_CALL;
	if (arm64_is(word, ARM64_B) || arm64_is(word, ARM64_B_COND) || arm64_is(word, ARM64_CBZ) ||
	    arm64_is(word, ARM64_TBZ))
		return REFERS_BY_JUMP;
	return arm64_is(word, ARM64_ADR) || arm64_is(word, ARM64_LDR_LITERAL) ? REFERS_TO_DATA
									      : REFERS_NOWHERE;
}

static enum reference x86_reference(const cs_insn *decoded)
{
	const char *name = strrchr(decoded->mnemonic, ' ');

	name = name ? name + 1 : decoded->mnemonic;
	if (starts_with(name, "call"))
		return REFERS_BY_CALL;
	return *name == 'j' || starts_with(name, "loop") ? REFERS_BY_JUMP : REFERS_NOWHERE;
}

/* Finds the target in the last operand, and returns how much of the text comes before that. */
static size_t find_target(const char *operands, struct instruction *instruction)
{
	const char *comma = strrchr(operands, ','), *last = comma ? comma + 2 : operands;
	const char *digits = last + (*last == '#');
	char *end;

	instruction->target = strtoull(digits, &end, 0);
	if (end == digits || *end)
		*instruction = (struct instruction){ instruction->address, 0, instruction->size };
	return (size_t)(last - operands);
}

static bool decode(struct disassembler *self, struct cursor code, struct instruction *instruction,
		   struct buffer *text)
{
	struct capstone *capstone = (struct capstone *)self;
	const uint8_t *bytes = code.pos;
	size_t size = cursor_left(&code), start = text->size, before_target = 0;
	uint64_t address = instruction->address;
	bool is_arm64 = self->machine == EM_AARCH64;
	uint32_t word = is_arm64 ? take_u32(&code) : 0;
	const char *special = branch_protection(word);
	cs_insn decoded = { 0 };

	if (special) {
		instruction->size = sizeof word;
		put_text(text, special);
		return true;
	}
	if (!capstone->disasm_iter(capstone->handle, &bytes, &size, &address, &decoded))
		return false;
	if (arm64_is(word, ARM64_MOVZ_OR_MOVN))
		respell_constant(word, &decoded);
	instruction->size = (uint8_t)decoded.size;
	instruction->reference = is_arm64 ? arm64_reference(word) : x86_reference(&decoded);
	put_text(text, decoded.mnemonic);
	if (*decoded.op_str)
		end_mnemonic(text, start);
	if (instruction->reference)
		before_target = find_target(decoded.op_str, instruction);
	if (instruction->reference)
		put_format(text, "%.*s%" PRIx64, (int)before_target, decoded.op_str,
			   instruction->target);
	else
		put_text(text, decoded.op_str);
	return true;
}

static void close_handle(struct disassembler *self)
{
	struct capstone *capstone = (struct capstone *)self;

	capstone->close(&capstone->handle);
}

/* Only the major version of our header has its structs. */
static bool load(struct capstone *capstone)
{
	char name[32];

	snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);

	void *library = dlopen(name, RTLD_LAZY);

	return library && LOAD(open) && LOAD(option) && LOAD(disasm_iter) && LOAD(close);
}

struct sonde_error *capstone_new(uint16_t machine, enum syntax syntax, struct disassembler **made)
{
	AUTO_FREE struct capstone *capstone = calloc(1, sizeof *capstone);
	bool is_x86 = machine != EM_AARCH64;
	cs_mode x86_mode = machine == EM_386 ? CS_MODE_32 : CS_MODE_64;

	TRY_ALLOC(capstone);
	capstone->base = (struct disassembler){ decode, close_handle, machine, syntax };
	if (!load(capstone) ||
	    capstone->open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
			   is_x86 ? x86_mode : CS_MODE_LITTLE_ENDIAN, &capstone->handle))
		return NULL;
	if (is_x86 && syntax == SYNTAX_ATT)
		capstone->option(capstone->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	*made = &TAKE(capstone)->base;
	return NULL;
}
