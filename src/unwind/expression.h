/* Evaluates the rules of CFI against a sample's registers and its copy of the stack. */
#pragma once

#include "binary/cfi_row.h"
#include "unwind/deep_walk.h"

/* Numbered as in DWARF. */
struct registers {
	uint64_t values[CFI_COLUMNS];
	uint64_t known;
};

struct stack_copy {
	uint64_t start; /* the address of its first byte */
	const uint8_t *bytes;
	size_t size;
	uint64_t missed;	/* the last address asked for that it lacks, or 0 */
	struct deep_walk *deep; /* NULL if there is no more */
};

static inline bool register_known(const struct registers *registers, uint64_t number)
{
	return number < CFI_COLUMNS && registers->known & BIT(number);
}

static inline bool stack_read(struct stack_copy *stack, uint64_t address, size_t size,
			      uint64_t *value)
{
	uint64_t offset = address - stack->start;

	if (offset >= stack->size || stack->size - offset < size) {
		if (stack->deep && address >= stack->start &&
		    deep_read(stack->deep, address, size, value))
			return true;
		stack->missed = address;
		return false;
	}
	*value = 0;
	memcpy(value, stack->bytes + offset, size);
	return true;
}

/*
 * The value that a rule gives, or for the CFI_AT kinds its address. False if the rule gives none,
 * is malformed, or needs a register or memory that is not known.
 */
bool cfi_rule_evaluate(const struct cfi_rule *rule, const struct registers *registers,
		       struct stack_copy *stack, uint64_t cfa, uint64_t *result);
