/* A row of call frame information: where the caller's registers are, at one instruction. */
#pragma once

#include "binary/fde.h"

enum {
	CFI_COLUMNS = 33, /* the general registers and the pc; rules for others are dropped */
};

enum cfi_rule_kind {
	CFI_SAME_VALUE,
	CFI_UNDEFINED,
	CFI_AT_OFFSET,	 /* in memory, at the CFA plus the offset */
	CFI_IS_OFFSET,	 /* the CFA plus the offset */
	CFI_IS_REGISTER, /* another register plus the offset */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t kind;
	uint8_t number; /* of the other register */
	uint32_t expression_size;
	union {
		int64_t offset;
		const uint8_t *expression;
	};
};

/* The CFA, or canonical frame address, is as a rule the caller's stack pointer. */
struct cfi_row {
	struct cfi_rule cfa; /* CFI_IS_REGISTER or CFI_IS_EXPRESSION */
	struct cfi_rule registers[CFI_COLUMNS];
	int64_t last_cfa_offset; /* some assembly goes back to it after an expression */
};

static inline bool has_expression(const struct cfi_rule *rule)
{
	return rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION;
}

/* Runs the FDE's instructions up to `address`. False if they are malformed. */
bool cfi_row_at(const struct fde *fde, uint64_t address, struct cfi_row *row);
