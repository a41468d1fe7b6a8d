#include "unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 32,
	MAX_STEPS = 1000, /* expressions can loop */
	BRANCH_SIZE = 3,
};

/* As with a cursor, a fault sets a flag that stays, and is checked once for each step. */
struct evaluator {
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool failed;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth < MAX_DEPTH)
		evaluator->values[evaluator->depth++] = value;
	else
		evaluator->failed = true;
}

static uint64_t peek(struct evaluator *evaluator, uint64_t below_top)
{
	if (below_top < evaluator->depth)
		return evaluator->values[evaluator->depth - 1 - below_top];
	evaluator->failed = true;
	return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t top = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return top;
}

static bool apply_binary(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
	int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;

	/* clang-format off */
	switch (atom) {
	case DW_OP_plus:	*result = a + b; return true;
	case DW_OP_minus:	*result = a - b; return true;
	case DW_OP_mul:		*result = a * b; return true;
	case DW_OP_and:		*result = a & b; return true;
	case DW_OP_or:		*result = a | b; return true;
	case DW_OP_xor:		*result = a ^ b; return true;
	case DW_OP_shl:		*result = b < 64 ? a << b : 0; return true;
	case DW_OP_shr:		*result = b < 64 ? a >> b : 0; return true;
	case DW_OP_shra:	*result = (uint64_t)(signed_a >> MIN(b, 63)); return true;
	case DW_OP_eq:		*result = a == b; return true;
	case DW_OP_ne:		*result = a != b; return true;
	case DW_OP_lt:		*result = signed_a < signed_b; return true;
	case DW_OP_le:		*result = signed_a <= signed_b; return true;
	case DW_OP_gt:		*result = signed_a > signed_b; return true;
	case DW_OP_ge:		*result = signed_a >= signed_b; return true;
	case DW_OP_mod:		*result = b ? a % b : 0; return b;
	case DW_OP_div:		*result = b + 1 > 1 ? (uint64_t)(signed_a / signed_b) : -a; return b;
	default:		return false;
	}
	/* clang-format on */
}

/* Moves the top value under the next `count`. */
static void sink_top(struct evaluator *evaluator, size_t count)
{
	uint64_t top = peek(evaluator, 0);

	peek(evaluator, count);
	if (evaluator->failed)
		return;

	uint64_t *bottom = &evaluator->values[evaluator->depth - 1 - count];

	memmove(bottom + 1, bottom, count * sizeof *bottom);
	*bottom = top;
}

/* The operations that need nothing but the evaluator's own stack. */
static void calculate(struct evaluator *evaluator, const Dwarf_Op *op)
{
	uint64_t top, result = 0;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(evaluator, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(evaluator, op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(evaluator, peek(evaluator, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(evaluator, peek(evaluator, op->number));
		break;
	case DW_OP_drop:
		pop(evaluator);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(evaluator, op->atom == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs:
		top = pop(evaluator);
		push(evaluator, (int64_t)top < 0 ? -top : top);
		break;
	case DW_OP_neg:
		push(evaluator, -pop(evaluator));
		break;
	case DW_OP_not:
		push(evaluator, ~pop(evaluator));
		break;
	case DW_OP_plus_uconst:
		push(evaluator, pop(evaluator) + op->number);
		break;
	case DW_OP_nop:
		break;
	default:
		top = pop(evaluator);
		evaluator->failed |= !apply_binary(op->atom, pop(evaluator), top, &result);
		push(evaluator, result);
	}
}

static void push_register(struct evaluator *evaluator, const struct registers *registers,
			  uint64_t number, uint64_t offset)
{
	if (register_known(registers, number))
		push(evaluator, registers->values[number] + offset);
	else
		evaluator->failed = true;
}

static void dereference(struct evaluator *evaluator, struct stack_copy *stack, uint64_t size)
{
	uint64_t value = 0;

	evaluator->failed |=
		size > sizeof value || !stack_read(stack, pop(evaluator), size, &value);
	push(evaluator, value);
}

/* A branch counts in bytes. One that lands on no operation goes to the end. */
static size_t branch_target(struct expression expression, const Dwarf_Op *branch)
{
	uint64_t offset = branch->offset + BRANCH_SIZE + (uint64_t)(int16_t)branch->number;
	size_t index = 0;

	while (index < expression.count && expression.ops[index].offset != offset &&
	       expression.ops[index].atom != DW_OP_stack_value)
		index++;
	return index;
}

bool expression_evaluate(struct expression expression, const struct registers *registers,
			 struct stack_copy *stack, uint64_t cfa, struct evaluation *evaluation)
{
	struct evaluator evaluator = { 0 };

	evaluation->is_value = false;
	for (size_t next = 0, steps = 0; next < expression.count && !evaluator.failed; steps++) {
		const Dwarf_Op *op = &expression.ops[next++];

		switch (op->atom) {
		case DW_OP_call_frame_cfa:
			push(&evaluator, cfa);
			break;
		case DW_OP_breg0 ... DW_OP_breg31:
			push_register(&evaluator, registers, op->atom - DW_OP_breg0, op->number);
			break;
		case DW_OP_bregx:
			push_register(&evaluator, registers, op->number, op->number2);
			break;
		case DW_OP_regx:
			push_register(&evaluator, registers, op->number, 0);
			/* fall through */
		case DW_OP_stack_value:
			evaluation->is_value = true;
			break;
		case DW_OP_deref:
		case DW_OP_deref_size:
			dereference(&evaluator, stack, op->atom == DW_OP_deref ? 8 : op->number);
			break;
		case DW_OP_skip:
		case DW_OP_bra:
			if (op->atom == DW_OP_skip || pop(&evaluator))
				next = branch_target(expression, op);
			evaluator.failed |= steps > MAX_STEPS;
			break;
		default:
			calculate(&evaluator, op);
		}
	}
	evaluation->result = pop(&evaluator);
	return !evaluator.failed;
}
