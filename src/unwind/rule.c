#include "unwind/rule.h"

#include "binary/cfi.h"
#include "binary/functions.h"

enum {
	ENTRY_SIZE = 128, /* more than any hand-written entry point has */
};

const struct arch *arch_by_name(const char *name)
{
	if (equal(name, arch_arm64.name) || equal(name, "arm64"))
		return &arch_arm64;
	return equal(name, arch_x86_64.name) ? &arch_x86_64 : NULL;
}

void rule_free(struct rule *rule)
{
	if (rule->kind != RULE_GENERAL)
		return;
	free(rule->general);
	rule->kind = RULE_UNUSABLE;
}

/* Where the lowest of the preserved registers is saved. False if one has another kind of rule. */
static bool find_saves(const struct arch *arch, const struct cfi_row *row, struct rule *rule)
{
	for (size_t i = 0; i < arch->preserved_count; i++) {
		const struct cfi_rule *place = &row->registers[arch->preserved[i]];

		if (place->kind == CFI_SAME_VALUE)
			continue;
		if (place->kind != CFI_AT_OFFSET || place->offset % 8 ||
		    place->offset != (int32_t)place->offset)
			return false;
		if (!rule->saved || place->offset < rule->save_offset)
			rule->save_offset = (int32_t)place->offset;
		rule->saved |= BIT(i);
	}
	return true;
}

static bool fits_offsets(const struct arch *arch, const struct cfi_row *row, struct rule *rule)
{
	*rule = (struct rule){ RULE_OFFSETS, row->cfa.number,
			       .cfa_offset = (int32_t)row->cfa.offset };
	if (row->cfa.kind != CFI_IS_REGISTER || row->cfa.number >= arch->register_count ||
	    row->cfa.offset != rule->cfa_offset ||
	    row->registers[arch->sp].kind != CFI_SAME_VALUE || !find_saves(arch, row, rule))
		return false;
	for (size_t i = 0; i < arch->preserved_count; i++) {
		int64_t offset = row->registers[arch->preserved[i]].offset;
		int64_t word = rule->saved & BIT(i) ? (offset - rule->save_offset) / 8 : 0;

		if (word > UINT8_MAX)
			return false;
		rule->words[i] = (uint8_t)word;
	}
	if (!(rule->saved & 1))
		rule->kind = RULE_LINKED;
	return true;
}

static void move_expression(struct cfi_rule *rule, uint8_t **to)
{
	if (has_expression(rule)) {
		rule->expression = memcpy(*to, rule->expression, rule->expression_size);
		*to += rule->expression_size;
	}
}

struct sonde_error *rule_make_general(const struct cfi_row *row, bool is_signal_frame,
				      struct rule *rule)
{
	size_t size = row->cfa.expression_size;

	for (size_t i = 0; i < CFI_COLUMNS; i++)
		size += row->registers[i].expression_size;

	struct general_rule *general = malloc(sizeof *general + size);

	TRY_ALLOC(general);

	uint8_t *next = general->expressions;

	general->is_signal_frame = is_signal_frame;
	general->row = *row;
	move_expression(&general->row.cfa, &next);
	for (size_t i = 0; i < CFI_COLUMNS; i++)
		move_expression(&general->row.registers[i], &next);
	*rule = (struct rule){ RULE_GENERAL, .general = general };
	return NULL;
}

static struct sonde_error *rule_from_fde(const struct arch *arch, const struct fde *fde,
					 uint64_t address, struct rule *rule)
{
	uint8_t return_column = arch->preserved[0];
	struct cfi_row row;

	*rule = (struct rule){ RULE_UNUSABLE };
	if (fde->cie.return_column != return_column || !cfi_row_at(fde, address, &row) ||
	    (row.registers[return_column].kind == CFI_SAME_VALUE && !arch->has_link_register))
		return NULL;
	if (arch->mend_row)
		arch->mend_row(fde, address, &row);
	if (row.registers[return_column].kind == CFI_UNDEFINED)
		rule->kind = RULE_OUTERMOST;
	else if (fde->cie.is_signal_frame || !fits_offsets(arch, &row, rule))
		return rule_make_general(&row, fde->cie.is_signal_frame, rule);
	return NULL;
}

bool is_near_entry(const struct binary *binary, uint64_t address)
{
	return address - binary->entry < ENTRY_SIZE &&
	       address < cfi_next_function(binary, binary->entry);
}

struct sonde_error *rule_at(const struct arch *arch, struct binary *binary, uint64_t address,
			    struct rule *rule)
{
	struct code_range function;
	struct fde fde;

	TRY(cfi_load(binary));
	if (!cfi_find(binary, address, &fde) ||
	    (arch->cfi_misleads && arch->cfi_misleads(binary, address))) {
		TRY(binary_function_at(binary, address, &function));
		if (function.start != binary->entry || !binary->is_program)
			return arch->rule_from_code(binary, address, function, rule);
	} else if (fde.start != binary->entry || !binary->is_program) {
		return rule_from_fde(arch, &fde, address, rule);
	}
	/* An entry point that is written in C has CFI for a caller that it does not have. */
	*rule = (struct rule){ RULE_OUTERMOST };
	return NULL;
}

void rule_avoid_sp(const struct arch *arch, const struct binary *binary, uint64_t address,
		   struct rule *rule)
{
	struct fde fde;

	if (rule->kind != RULE_OFFSETS || rule->cfa_register != arch->sp || !(rule->saved & 2) ||
	    rule->words[0] != rule->words[1] + 1 || !cfi_find(binary, address, &fde) ||
	    !arch->makes_frame_record(binary, (struct code_range){ fde.start, address }))
		return;
	/* The frame pointer points at where the caller's is saved. */
	rule->cfa_register = arch->preserved[1];
	rule->cfa_offset = (int32_t)(-(int64_t)rule->save_offset - 8 * (int64_t)rule->words[1]);
}
