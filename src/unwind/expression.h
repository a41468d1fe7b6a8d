/* Evaluates the DWARF expressions of CFI against a sample's registers and its copy of the stack. */
#pragma once

#include "unwind/rule.h"

struct registers {
	uint64_t values[MAX_REGISTERS];
	uint32_t known;
};

struct stack_copy {
	uint64_t start; /* the address of its first byte */
	const uint8_t *bytes;
	size_t size;
	uint64_t missed; /* the last address asked for that it lacks, or 0 */
};

static inline bool register_known(const struct registers *registers, uint64_t number)
{
	return number < MAX_REGISTERS && registers->known & BIT(number);
}

static inline bool stack_read(struct stack_copy *stack, uint64_t address, size_t size,
			      uint64_t *value)
{
	uint64_t offset = address - stack->start;

	if (offset >= stack->size || stack->size - offset < size) {
		stack->missed = address;
		return false;
	}
	*value = 0;
	memcpy(value, stack->bytes + offset, size);
	return true;
}

struct evaluation {
	uint64_t result;
	bool is_value; /* as opposed to the address of the value */
};

/* False if it is malformed, or needs a register or memory that is not known. */
bool expression_evaluate(struct expression expression, const struct registers *registers,
			 struct stack_copy *stack, uint64_t cfa, struct evaluation *evaluation);
