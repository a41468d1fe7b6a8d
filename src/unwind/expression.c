#include "unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 32,
	MAX_STEPS = 1000, /* expressions can loop */
};

/* As with a cursor, a fault sets a flag that stays, and is checked once for each step. */
struct evaluator {
	uint64_t values[MAX_DEPTH];
	size_t depth;
	struct cursor code;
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

static bool apply_binary(uint8_t opcode, uint64_t a, uint64_t b, uint64_t *result)
{
	int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;

	/* clang-format off */
	switch (opcode) {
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

/* Their opcodes go through the sizes 1, 2, 4 and 8, each unsigned and then signed. */
static uint64_t take_constant(struct cursor *code, uint8_t opcode)
{
	unsigned index = opcode - DW_OP_const1u, size = 1U << index / 2;
	uint64_t value = 0, sign = index % 2 ? BIT(8 * size - 1) : 0;

	take_copy(code, &value, size);
	return (value ^ sign) - sign;
}

/* The operations that need nothing but the evaluator's own stack. */
static void calculate(struct evaluator *evaluator, uint8_t opcode)
{
	struct cursor *code = &evaluator->code;
	uint64_t top, result = 0;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(evaluator, opcode - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push(evaluator, take_constant(code, opcode));
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(evaluator, take_leb(code, opcode == DW_OP_consts));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(evaluator, peek(evaluator, opcode == DW_OP_over));
		break;
	case DW_OP_pick:
		push(evaluator, peek(evaluator, take_u8(code)));
		break;
	case DW_OP_drop:
		pop(evaluator);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(evaluator, opcode == DW_OP_swap ? 1 : 2);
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
		push(evaluator, pop(evaluator) + take_uleb(code));
		break;
	case DW_OP_nop:
		break;
	default:
		top = pop(evaluator);
		evaluator->failed |= !apply_binary(opcode, pop(evaluator), top, &result);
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

static void branch(struct evaluator *evaluator, const struct cfi_rule *rule, bool is_taken)
{
	struct cursor *code = &evaluator->code;
	int16_t distance = (int16_t)take_u16(code);
	uint64_t target = (uint64_t)(code->pos - rule->expression + distance);

	if (is_taken && !code->overrun) {
		*code = cursor_over(rule->expression, rule->expression_size);
		take_bytes(code, target);
	}
}

static void run(struct evaluator *evaluator, const struct cfi_rule *rule,
		const struct registers *registers, struct stack_copy *stack)
{
	struct cursor *code = &evaluator->code;

	*code = cursor_over(rule->expression, rule->expression_size);
	for (size_t steps = 0; cursor_left(code) && !evaluator->failed; steps++) {
		uint8_t opcode = take_u8(code);
		uint64_t number;

		switch (opcode) {
		case DW_OP_breg0 ... DW_OP_breg31:
		case DW_OP_bregx:
			number = opcode == DW_OP_bregx ? take_uleb(code)
						       : (uint64_t)opcode - DW_OP_breg0;
			push_register(evaluator, registers, number, (uint64_t)take_sleb(code));
			break;
		case DW_OP_deref:
		case DW_OP_deref_size:
			dereference(evaluator, stack, opcode == DW_OP_deref ? 8 : take_u8(code));
			break;
		case DW_OP_skip:
		case DW_OP_bra:
			branch(evaluator, rule, opcode == DW_OP_skip || pop(evaluator));
			break;
		default:
			calculate(evaluator, opcode);
		}
		evaluator->failed |= code->overrun || steps > MAX_STEPS;
	}
}

bool cfi_rule_evaluate(const struct cfi_rule *rule, const struct registers *registers,
		       struct stack_copy *stack, uint64_t cfa, uint64_t *result)
{
	struct evaluator evaluator = { { cfa }, 1 };

	if (has_expression(rule))
		run(&evaluator, rule, registers, stack);
	else if (rule->kind == CFI_IS_REGISTER)
		push_register(&evaluator, registers, rule->number, (uint64_t)rule->offset);
	else if (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_IS_OFFSET)
		push(&evaluator, cfa + (uint64_t)rule->offset);
	else
		return false;
	*result = pop(&evaluator);
	return !evaluator.failed;
}
