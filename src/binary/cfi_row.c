#include "binary/cfi_row.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 8,
	PACKED_OPERAND = 0x3f, /* three instructions keep their operand in the opcode's low bits */
};

struct interpreter {
	const struct fde *fde;
	struct cursor code;
	uint64_t location;
	struct cfi_row *row;
	struct cfi_rule ignored;
	size_t remembered_count;
	struct cfi_row initial, remembered[MAX_REMEMBERED];
};

static struct cfi_rule *column(struct interpreter *interpreter, uint64_t number)
{
	return number < CFI_COLUMNS ? &interpreter->row->registers[number] : &interpreter->ignored;
}

static uint8_t take_register(struct cursor *code)
{
	uint64_t number = take_uleb(code);

	return (uint8_t)MIN(number, UINT8_MAX);
}

static int64_t take_factored(struct interpreter *interpreter, bool is_signed)
{
	struct cursor *code = &interpreter->code;
	uint64_t factor = is_signed ? (uint64_t)take_sleb(code) : take_uleb(code);

	return (int64_t)(factor * (uint64_t)interpreter->fde->cie.data_alignment);
}

static struct cfi_rule take_expression(struct cursor *code, enum cfi_rule_kind kind)
{
	uint64_t size = take_uleb(code);

	return (struct cfi_rule){ kind, .expression_size = (uint32_t)size,
				  .expression = take_bytes(code, size) };
}

/* The instructions that set the rule of the register `number`. */
static struct cfi_rule take_rule(struct interpreter *interpreter, uint8_t opcode, uint64_t number)
{
	struct cursor *code = &interpreter->code;

	switch (opcode) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct cfi_rule){
			CFI_AT_OFFSET,
			.offset = take_factored(interpreter, opcode == DW_CFA_offset_extended_sf)
		};
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct cfi_rule){ CFI_IS_OFFSET,
					  .offset = take_factored(interpreter,
								  opcode == DW_CFA_val_offset_sf) };
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		return interpreter->initial.registers[number % CFI_COLUMNS];
	case DW_CFA_undefined:
		return (struct cfi_rule){ CFI_UNDEFINED };
	case DW_CFA_same_value:
		return (struct cfi_rule){ CFI_SAME_VALUE };
	case DW_CFA_register:
		return (struct cfi_rule){ CFI_IS_REGISTER, take_register(code) };
	case DW_CFA_expression:
		return take_expression(code, CFI_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return take_expression(code, CFI_IS_EXPRESSION);
	default:
		code->overrun = true;
		return (struct cfi_rule){ CFI_UNDEFINED };
	}
}

static void define_cfa(struct interpreter *interpreter, uint8_t opcode)
{
	struct cursor *code = &interpreter->code;
	struct cfi_rule *cfa = &interpreter->row->cfa;
	bool sets_both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
	bool sets_register = sets_both || opcode == DW_CFA_def_cfa_register;
	int64_t *offset = &interpreter->row->last_cfa_offset;

	if (sets_register)
		*cfa = (struct cfi_rule){ CFI_IS_REGISTER, take_register(code) };
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		*offset = (int64_t)take_uleb(code);
	else if (opcode != DW_CFA_def_cfa_register)
		*offset = take_factored(interpreter, true);
	if (cfa->kind == CFI_IS_REGISTER)
		cfa->offset = *offset;
}

static void advance(struct interpreter *interpreter, uint64_t units)
{
	interpreter->location += units * interpreter->fde->cie.code_alignment;
}

static void execute(struct interpreter *interpreter, uint8_t byte)
{
	struct cursor *code = &interpreter->code;
	uint8_t opcode = byte > PACKED_OPERAND ? byte & ~PACKED_OPERAND : byte;
	uint64_t number = byte & PACKED_OPERAND;

	switch (opcode) {
	case DW_CFA_advance_loc:
		advance(interpreter, number);
		break;
	case DW_CFA_advance_loc1:
		advance(interpreter, take_u8(code));
		break;
	case DW_CFA_advance_loc2:
		advance(interpreter, take_u16(code));
		break;
	case DW_CFA_advance_loc4:
		advance(interpreter, take_u32(code));
		break;
	case DW_CFA_set_loc:
		interpreter->location = take_encoded(code, interpreter->fde->section,
						     interpreter->fde->cie.address_encoding);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(interpreter, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		interpreter->row->cfa = take_expression(code, CFI_IS_EXPRESSION);
		break;
	case DW_CFA_remember_state:
		code->overrun |= interpreter->remembered_count == MAX_REMEMBERED;
		if (!code->overrun)
			interpreter->remembered[interpreter->remembered_count++] =
				*interpreter->row;
		break;
	case DW_CFA_restore_state:
		code->overrun |= !interpreter->remembered_count;
		if (!code->overrun)
			*interpreter->row =
				interpreter->remembered[--interpreter->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		take_uleb(code);
		break;
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_nop:
		break;
	default:
		number = opcode > PACKED_OPERAND ? number : take_uleb(code);
		*column(interpreter, number) = take_rule(interpreter, opcode, number);
	}
}

static bool run(struct interpreter *interpreter, struct cursor code, uint64_t address)
{
	const struct frame_section *section = interpreter->fde->section;

	interpreter->code = code;
	while (cursor_left(&interpreter->code) && interpreter->location <= address) {
		const uint8_t *instruction = interpreter->code.pos;

		execute(interpreter, take_u8(&interpreter->code));
		if (interpreter->code.overrun) {
			report_damage(&section->label, (uint64_t)(instruction - section->bytes));
			return false;
		}
	}
	return true;
}

bool cfi_row_at(const struct fde *fde, uint64_t address, struct cfi_row *row)
{
	struct interpreter interpreter; /* too large to clear for each row */

	interpreter.fde = fde;
	interpreter.location = fde->start;
	interpreter.row = row;
	interpreter.remembered_count = 0;
	interpreter.initial = *row = (struct cfi_row){ { CFI_UNDEFINED } };
	if (!run(&interpreter, fde->cie.instructions, address))
		return false;
	interpreter.initial = *row;
	return run(&interpreter, fde->instructions, address) && row->cfa.kind != CFI_UNDEFINED;
}
