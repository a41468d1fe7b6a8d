/* x86 through Zydis 4. Its AT&T mnemonics are its own, such as "movsdq", so we spell those. */
#include "binary/disassembler_parts.h"

#if __has_include(<Zydis/Disassembler.h>) /* which came with version 4 */

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#define FUNCTION(name) __typeof__(Zydis##name) *name
#define LOAD(name) (zydis->name = dlsym(library, "Zydis" #name))

struct zydis {
	struct disassembler base;
	FUNCTION(DecoderInit);
	FUNCTION(DecoderDecodeFull);
	FUNCTION(CalcAbsoluteAddress);
	FUNCTION(FormatterInit);
	FUNCTION(FormatterSetProperty);
	FUNCTION(FormatterFormatInstruction);
	FUNCTION(MnemonicGetString);
	ZydisDecoder decoder;
	ZydisFormatter formatter;
};

struct decoded {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const ZydisDecodedOperand *memory; /* among the visible ones; or NULL */
	const char *name;
};

/* Each list is of pairs: a spelling of Zydis's, and objdump's. */
static const char *const conditions[] = { "z", "e",  "nz", "ne",  "nb", "ae", "nbe",
					  "a", "nl", "ge", "nle", "g",	NULL };
static const char *const att_names[] = { "cbw",	 "cbtw", "cwde", "cwtl", "cdqe", "cltq", "cwd",
					 "cwtd", "cdq",	 "cltd", "cqo",	 "cqto", NULL };

static const char *respelled(const char *const *pairs, const char *name)
{
	for (; *pairs; pairs += 2)
		if (equal(pairs[0], name))
			return pairs[1];
	return name;
}

/* Where its condition starts, or 0 if it has none. */
static size_t condition_at(const struct decoded *code)
{
	switch (code->info.meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return strlen("j");
	case ZYDIS_CATEGORY_SETCC:
		return strlen("set");
	case ZYDIS_CATEGORY_CMOV:
		return strlen("cmov");
	default:
		return 0;
	}
}

static const char *integer_suffix(unsigned bits)
{
	return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static const char *x87_suffix(const ZydisDecodedOperand *memory)
{
	switch (memory->element_type) {
	case ZYDIS_ELEMENT_TYPE_FLOAT32:
		return "s";
	case ZYDIS_ELEMENT_TYPE_FLOAT64:
		return "l";
	case ZYDIS_ELEMENT_TYPE_FLOAT80:
		return "t";
	case ZYDIS_ELEMENT_TYPE_INT:
		return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
	default:
		return "";
	}
}

static bool has_register(const struct decoded *code)
{
	for (size_t i = 0; i < code->info.operand_count_visible; i++)
		if (code->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
			return true;
	return false;
}

/* AT&T's syntax gives the size of a memory operand wherever no register does. */
static const char *size_suffix(const struct decoded *code)
{
	if (!code->memory)
		return "";
	switch (code->info.meta.category) {
	case ZYDIS_CATEGORY_X87_ALU:
		return x87_suffix(code->memory);
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_ROTATE:
		return code->info.operand_count_visible < 3 ? integer_suffix(code->memory->size)
							    : "";
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_WIDENOP:
		return has_register(code) ? "" : integer_suffix(code->memory->size);
	default:
		return code->info.mnemonic == ZYDIS_MNEMONIC_FISTTP ? x87_suffix(code->memory)
		       : strstr(code->name, "si2s") || code->info.mnemonic == ZYDIS_MNEMONIC_CRC32
			       ? integer_suffix(code->memory->size)
			       : "";
	}
}

/* By an old mistake, AT&T's syntax swaps fsub with fsubr and fdiv with fdivr in these forms. */
static bool is_reversed_x87(const struct decoded *code)
{
	return !code->memory && code->info.opcode != 0xd8 &&
	       (starts_with(code->name, "fsub") || starts_with(code->name, "fdiv"));
}

static void put_att_mnemonic(struct buffer *text, const struct decoded *code)
{
	ZydisMnemonic mnemonic = code->info.mnemonic;
	const char *name = code->name;

	if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
	    mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
		put_format(text, "%.4s%s%s", name, integer_suffix(code->operands[1].size),
			   integer_suffix(code->operands[0].size));
	} else if (code->info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
		put_format(text, "%.4s%s", name, integer_suffix(code->operands[0].size));
	} else if (is_reversed_x87(code)) {
		put_format(text, "%.4s%s%s", name, name[4] == 'r' ? "" : "r",
			   name + 4 + (name[4] == 'r'));
	} else {
		put_text(text, respelled(att_names, name));
		put_text(text, size_suffix(code));
	}
}

static void put_mnemonic(struct buffer *text, const struct decoded *code, enum syntax syntax)
{
	size_t stem = condition_at(code);

	if (stem) {
		put_bytes(text, code->name, stem);
		put_text(text, respelled(conditions, code->name + stem));
	} else if (code->info.raw.imm[0].size == 64 || code->info.raw.disp.size == 64) {
		put_text(text, "movabs");
	} else if (syntax == SYNTAX_ATT) {
		put_att_mnemonic(text, code);
	} else {
		put_text(text, code->name);
	}
}

/* Without the spaces that Zydis has before a mask, and after a comma. */
static void put_operands(struct buffer *text, const char *operands)
{
	for (const char *at = operands; *at; at++)
		if (*at != ' ' || (at[-1] != ',' && at[1] != '{'))
			put_char(text, *at);
}

static void examine_operands(const struct zydis *zydis, struct decoded *code,
			     struct instruction *instruction)
{
	bool is_call = code->info.meta.category == ZYDIS_CATEGORY_CALL;

	code->memory = NULL;
	for (size_t i = 0; i < code->info.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &code->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			code->memory = operand;
		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
			instruction->reference = is_call ? REFERS_BY_CALL : REFERS_BY_JUMP;
		else if (operand == code->memory && operand->mem.base == ZYDIS_REGISTER_RIP)
			instruction->reference = REFERS_TO_DATA;
		else
			continue;
		zydis->CalcAbsoluteAddress(&code->info, operand, instruction->address,
					   &instruction->target);
	}
}

static bool is_branch(const struct decoded *code)
{
	return code->info.mnemonic == ZYDIS_MNEMONIC_CALL ||
	       code->info.mnemonic == ZYDIS_MNEMONIC_JMP;
}

static bool decode(struct disassembler *self, struct cursor bytes, struct instruction *instruction,
		   struct buffer *text)
{
	const struct zydis *zydis = (const struct zydis *)self;
	size_t start = text->size;
	struct decoded code;
	char theirs[256];

	if (ZYAN_FAILED(zydis->DecoderDecodeFull(&zydis->decoder, bytes.pos, cursor_left(&bytes),
						 &code.info, code.operands)))
		return false;
	if (code.info.mnemonic == ZYDIS_MNEMONIC_NOP) /* its second operand means nothing */
		code.info.operand_count_visible = MIN(code.info.operand_count_visible, 1);
	if (ZYAN_FAILED(zydis->FormatterFormatInstruction(
		    &zydis->formatter, &code.info, code.operands, code.info.operand_count_visible,
		    theirs, sizeof theirs, instruction->address, NULL)))
		return false;
	code.name = zydis->MnemonicGetString(code.info.mnemonic);
	instruction->size = code.info.length;
	examine_operands(zydis, &code, instruction);

	const char *name = strstr(theirs, code.name) ?: theirs, *operands = strchr(name, ' ');

	put_bytes(text, theirs, (size_t)(name - theirs));
	put_mnemonic(text, &code, self->syntax);
	if (!operands)
		return true;
	end_mnemonic(text, start);
	if (instruction->reference == REFERS_BY_CALL || instruction->reference == REFERS_BY_JUMP) {
		put_format(text, "%" PRIx64, instruction->target);
		return true;
	}
	if (is_branch(&code) && self->syntax == SYNTAX_ATT && operands[1] != '*')
		put_char(text, '*');
	put_operands(text, operands + 1);
	return true;
}

/* Its structs change with the minor version, and so does its soname. */
static bool load(struct zydis *zydis)
{
	char name[32];

	snprintf(name, sizeof name, "libZydis.so.%d.%d", (int)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
		 (int)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));

	void *library = dlopen(name, RTLD_LAZY);

	return library && LOAD(DecoderInit) && LOAD(DecoderDecodeFull) &&
	       LOAD(CalcAbsoluteAddress) && LOAD(FormatterInit) && LOAD(FormatterSetProperty) &&
	       LOAD(FormatterFormatInstruction) && LOAD(MnemonicGetString);
}

static void set_style(struct zydis *zydis, enum syntax syntax)
{
	const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} settings[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true },
		{ ZYDIS_FORMATTER_PROP_FORCE_SIZE, syntax == SYNTAX_INTEL },
		{ ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
	};

	zydis->FormatterInit(&zydis->formatter, syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL
								       : ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		zydis->FormatterSetProperty(&zydis->formatter, settings[i].property,
					    settings[i].value);
}

struct sonde_error *zydis_new(uint16_t machine, enum syntax syntax, struct disassembler **made)
{
	AUTO_FREE struct zydis *zydis = calloc(1, sizeof *zydis);

	TRY_ALLOC(zydis);
	if (!load(zydis))
		return NULL;
	zydis->base = (struct disassembler){ decode, NULL, machine, syntax };
	if (machine == EM_386)
		zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
				   ZYDIS_STACK_WIDTH_32);
	else
		zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64,
				   ZYDIS_STACK_WIDTH_64);
	set_style(zydis, syntax);
	*made = &TAKE(zydis)->base;
	return NULL;
}

#else

struct sonde_error *zydis_new(uint16_t machine, enum syntax syntax, struct disassembler **made)
{
	(void)machine, (void)syntax, (void)made;
	return NULL;
}

#endif
