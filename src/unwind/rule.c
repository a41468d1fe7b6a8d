/* Turns a row of CFI, as libdw gives it, into a rule. */
#include "unwind/rule.h"

#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/functions.h"

const struct arch *arch_by_name(const char *name)
{
	return equal(name, arch_x86_64.name) ? &arch_x86_64 : NULL;
}

void rule_free(struct rule *rule)
{
	if (rule->kind == RULE_GENERAL)
		free(rule->general);
	rule->kind = RULE_UNUSABLE;
}

struct location {
	struct expression expression;
	bool is_undefined;
	Dwarf_Op storage[3];
};

static bool locate(Dwarf_Frame *row, int column, struct location *location)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_register(row, column, location->storage, &ops, &count))
		return false;
	location->expression = (struct expression){ ops, count };
	location->is_undefined = !count && ops;
	return true;
}

/* Whether the expression is just "in memory, at the CFA plus `offset`". */
static bool is_at_cfa(struct expression expression, int64_t *offset)
{
	const Dwarf_Op *ops = expression.ops;

	if (ops[0].atom != DW_OP_call_frame_cfa)
		return false;
	*offset = expression.count == 2 ? (int64_t)ops[1].number : 0;
	return expression.count == 1 || (expression.count == 2 && ops[1].atom == DW_OP_plus_uconst);
}

static bool keeps_sp_as_cfa(const struct arch *arch, Dwarf_Frame *row)
{
	struct location sp;

	return locate(row, arch->sp, &sp) &&
	       (!sp.expression.count ||
		(sp.expression.count == 2 && sp.expression.ops[1].atom == DW_OP_stack_value));
}

static bool fits_offsets(const struct arch *arch, Dwarf_Frame *row, struct expression cfa,
			 struct rule *rule)
{
	int64_t offsets[MAX_SAVED], lowest = 0;

	if (cfa.count != 1 || cfa.ops->atom != DW_OP_bregx ||
	    cfa.ops->number >= arch->register_count || cfa.ops->number2 > INT32_MAX ||
	    !keeps_sp_as_cfa(arch, row))
		return false;
	*rule = (struct rule){ RULE_OFFSETS, (uint8_t)cfa.ops->number,
			       .cfa_offset = (int32_t)cfa.ops->number2 };
	for (size_t i = 0; i < arch->preserved_count; i++) {
		struct location location;

		if (!locate(row, arch->preserved[i], &location))
			return false;
		if (!location.expression.count)
			continue;
		if (!is_at_cfa(location.expression, &offsets[i]) || offsets[i] % 8 ||
		    offsets[i] != (int32_t)offsets[i])
			return false;
		lowest = rule->saved ? MIN(lowest, offsets[i]) : offsets[i];
		rule->saved |= BIT(i);
	}
	rule->save_offset = (int32_t)lowest;
	for (size_t i = 0; i < arch->preserved_count; i++) {
		int64_t word = rule->saved & BIT(i) ? (offsets[i] - lowest) / 8 : 0;

		if (word > UINT8_MAX)
			return false;
		rule->words[i] = (uint8_t)word;
	}
	return true;
}

static struct expression copy_expression(struct expression from, Dwarf_Op **to)
{
	struct expression copy = { *to, from.count };

	if (from.count)
		*to = mempcpy(*to, from.ops, from.count * sizeof *from.ops);
	return copy;
}

static struct sonde_error *make_general(const struct arch *arch, Dwarf_Frame *row,
					struct expression cfa, bool is_signal_frame,
					struct rule *rule)
{
	struct location locations[MAX_REGISTERS];
	size_t op_count = cfa.count;

	*rule = (struct rule){ RULE_UNUSABLE };
	for (int i = 0; i < arch->register_count; i++) {
		if (!locate(row, i, &locations[i]))
			return NULL;
		op_count += locations[i].expression.count;
	}

	struct general_rule *general = calloc(1, sizeof *general + op_count * sizeof(Dwarf_Op));

	TRY_ALLOC(general);

	Dwarf_Op *next = general->ops;

	general->is_signal_frame = is_signal_frame;
	general->cfa = copy_expression(cfa, &next);
	for (int i = 0; i < arch->register_count; i++)
		general->registers[i] = copy_expression(locations[i].expression, &next);
	*rule = (struct rule){ RULE_GENERAL, .general = general };
	return NULL;
}

static struct sonde_error *rule_from_row(const struct arch *arch, Dwarf_Frame *row,
					 struct rule *rule)
{
	struct location return_address;
	struct expression cfa;
	bool is_signal_frame;
	Dwarf_Op *cfa_ops;

	*rule = (struct rule){ RULE_UNUSABLE };
	if (dwarf_frame_info(row, NULL, NULL, &is_signal_frame) != arch->preserved[0] ||
	    !locate(row, arch->preserved[0], &return_address))
		return NULL;
	if (return_address.is_undefined) {
		rule->kind = RULE_OUTERMOST;
		return NULL;
	}
	if (!return_address.expression.count || dwarf_frame_cfa(row, &cfa_ops, &cfa.count) ||
	    !cfa.count)
		return NULL;
	cfa.ops = cfa_ops;
	if (!is_signal_frame && fits_offsets(arch, row, cfa, rule))
		return NULL;
	return make_general(arch, row, cfa, is_signal_frame, rule);
}

struct sonde_error *rule_at(const struct arch *arch, struct binary *binary, uint64_t address,
			    struct rule *rule)
{
	AUTO_FREE Dwarf_Frame *row = cfi_row_at(binary, address);
	bool may_be_entry = binary->is_program && address - binary->entry < KiB(4);
	struct code_range function = { 0 };

	if (!row || may_be_entry)
		TRY(binary_function_at(binary, address, &function));
	/* An entry point that is written in C has CFI for a caller that it does not have. */
	if (may_be_entry && function.start == binary->entry) {
		*rule = (struct rule){ RULE_OUTERMOST };
		return NULL;
	}
	return row ? rule_from_row(arch, row, rule)
		   : arch->rule_from_code(binary, address, function, rule);
}
