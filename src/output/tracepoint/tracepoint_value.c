#include "output/tracepoint/tracepoint_value.h"

#include <ctype.h>

#include "base/vec.h"
#include "output/record_text.h"
#include "output/text.h"

#define SIGN(first, second) ((first) | (second) << 8)

enum {
	MAX_NESTING = 256,
};

struct named_number {
	uint64_t number;
	const char *name;
};

struct trace_value {
	enum tep_print_arg_type type;
	unsigned sign;
	uint64_t number;  /* of an atom; of a cast, the bits that it keeps */
	const char *text; /* of an atom; of flags, what goes between them */
	const struct tep_format_field *field;
	struct trace_value *operands[3];
	VEC(struct named_number) names;
};

static struct sonde_bytes part_of(struct sonde_bytes bytes, size_t start, size_t size)
{
	if (start >= bytes.size)
		return (struct sonde_bytes){ "", 0 };
	return (struct sonde_bytes){ (const char *)bytes.data + start,
				     MIN(size, bytes.size - start) };
}

uint64_t number_at(struct sonde_bytes bytes, uint64_t index, size_t size)
{
	uint64_t number = 0;

	if (!bytes.data || size > sizeof number || index >= bytes.size ||
	    (index + 1) * size > bytes.size)
		return 0;
	memcpy(&number, (const char *)bytes.data + index * size, size);
	return number;
}

uint64_t field_number(const struct tep_format_field *field, struct sonde_bytes raw)
{
	return number_at(part_of(raw, (size_t)field->offset, SIZE_MAX), 0, (size_t)field->size);
}

struct sonde_bytes field_bytes(const struct tep_format_field *field, struct sonde_bytes raw)
{
	size_t start = (size_t)field->offset, size = (size_t)field->size;

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return part_of(raw, start, size ?: SIZE_MAX);

	uint64_t place = field_number(field, raw);
	size_t origin = field->flags & TEP_FIELD_IS_RELATIVE ? start + size : 0;

	return part_of(raw, origin + (place & UINT16_MAX), size > 2 ? place >> 16 : SIZE_MAX);
}

void put_field_text(struct buffer *out, const struct tep_format_field *field,
		    struct sonde_bytes raw)
{
	struct sonde_bytes bytes = field_bytes(field, raw);

	put_printable_bytes(out, bytes.data, strnlen(bytes.data, bytes.size));
}

/* Casts do not extend signs, as they do not in perf. */
static uint64_t bits_of_type(const char *type)
{
	static const char *const narrow[][3] = {
		{ "u8", "s8", "char" },
		{ "u16", "s16", "short" },
		{ "u32", "s32", "int" },
	};

	if (starts_with(type, "unsigned "))
		type += strlen("unsigned ");
	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		for (size_t j = 0; j < ARRAY_SIZE(narrow[i]); j++)
			if (equal(type, narrow[i][j]))
				return BIT(8 << i) - 1;
	return UINT64_MAX;
}

/* Older kernels leave some enumerators as words. UINT64_MAX if it is not known. */
static uint64_t number_of_word(const char *word)
{
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };

	if (isdigit((unsigned char)*word))
		return strtoull(word, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(softirqs); i++)
		if (starts_with(word, softirqs[i]) && equal(word + strlen(softirqs[i]), "_SOFTIRQ"))
			return i;
	return UINT64_MAX;
}

static struct sonde_error *add_names(struct trace_value *value,
				     const struct tep_print_flag_sym *name)
{
	for (; name; name = name->next)
		if (name->value && name->str)
			TRY_ALLOC(vec_push(
				&value->names,
				(struct named_number){ number_of_word(name->value), name->str }));
	return NULL;
}

static const struct tep_format_field *field_called(struct tep_event *event, const char *name)
{
	return name ? tep_find_any_field(event, name) : NULL;
}

static void list_operands(const struct tep_print_arg_op *op, struct trace_value *value,
			  const struct tep_print_arg *operands[3])
{
	const char *text = op->op && *op->op ? op->op : " ";
	const struct tep_print_arg *right = op->right;
	bool is_choice = *text == '?' && right && right->type == TEP_PRINT_OP;

	value->sign = SIGN((uint8_t)text[0], (uint8_t)text[1]);
	operands[0] = op->left;
	operands[1] = is_choice ? right->op.left : right;
	operands[2] = is_choice ? right->op.right : NULL;
}

/* Fills in all of the value but its operands, which it lists. */
static struct sonde_error *translate(struct tep_event *event, const struct tep_print_arg *argument,
				     struct trace_value *value,
				     const struct tep_print_arg *operands[3])
{
	switch (value->type = argument->type) {
	case TEP_PRINT_ATOM:
		value->text = argument->atom.atom ?: "";
		value->number = strtoull(value->text, NULL, 0);
		return NULL;
	case TEP_PRINT_FIELD:
		value->field = field_called(event, argument->field.name);
		return NULL;
	case TEP_PRINT_STRING:
		value->field = field_called(event, argument->string.string);
		return NULL;
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
		value->field = field_called(event, argument->bitmask.bitmask);
		return NULL;
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		value->field = argument->dynarray.field;
		return NULL;
	case TEP_PRINT_FLAGS:
		operands[0] = argument->flags.field;
		value->text = argument->flags.delim ?: "";
		return add_names(value, argument->flags.flags);
	case TEP_PRINT_SYMBOL:
		operands[0] = argument->symbol.field;
		return add_names(value, argument->symbol.symbols);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		operands[0] = argument->hex.field;
		operands[1] = argument->hex.size;
		return NULL;
	case TEP_PRINT_INT_ARRAY:
		operands[0] = argument->int_array.field;
		operands[1] = argument->int_array.count;
		operands[2] = argument->int_array.el_size;
		return NULL;
	case TEP_PRINT_TYPE:
		operands[0] = argument->typecast.item;
		value->number = bits_of_type(argument->typecast.type ?: "");
		return NULL;
	case TEP_PRINT_FUNC: /* the only one that the parser is told of gives its first argument */
		operands[0] = argument->func.args;
		value->type = TEP_PRINT_TYPE;
		value->number = UINT64_MAX;
		return NULL;
	case TEP_PRINT_OP:
		list_operands(&argument->op, value, operands);
		return NULL;
	default:
		return NULL;
	}
}

static bool is_constant(const struct trace_value *value)
{
	return !value || value->type == TEP_PRINT_ATOM;
}

/* The kernel's macros leave long sums of constants. */
static void fold(struct trace_value *value)
{
	if (value->type != TEP_PRINT_OP || value->sign == '?' || !is_constant(value->operands[0]) ||
	    !is_constant(value->operands[1]))
		return;
	value->number = value_number(value, &(struct trace_record){ 0 });
	value->type = TEP_PRINT_ATOM;
	value->text = "";
}

static struct sonde_error *compile(struct tep_event *event, const struct tep_print_arg *argument,
				   size_t nesting, struct trace_value **value)
{
	const struct tep_print_arg *operands[3] = { 0 };

	if (!argument || argument->type == TEP_PRINT_NULL || nesting > MAX_NESTING)
		return NULL;
	TRY_ALLOC(*value = calloc(1, sizeof **value));
	TRY(translate(event, argument, *value, operands));
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		TRY(compile(event, operands[i], nesting + 1, &(*value)->operands[i]));
	fold(*value);
	return NULL;
}

struct sonde_error *value_compile(struct tep_event *event, const struct tep_print_arg *argument,
				  struct trace_value **value)
{
	return compile(event, argument, 0, value);
}

void value_free(struct trace_value *value)
{
	if (!value)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(value->operands); i++)
		value_free(value->operands[i]);
	vec_free(&value->names);
	free(value);
}

static uint64_t calculate(unsigned sign, uint64_t left, uint64_t right)
{
	/* clang-format off */
	switch (sign) {
	case '+': return left + right;
	case '-': return left - right;
	case '*': return left * right;
	case '/': return right ? left / right : 0;
	case '%': return right ? left % right : 0;
	case '&': return left & right;
	case '|': return left | right;
	case '^': return left ^ right;
	case '~': return ~right;
	case '!': return !right;
	case '<': return left < right;
	case '>': return left > right;
	case SIGN('<', '<'): return left << (right & 63);
	case SIGN('>', '>'): return left >> (right & 63);
	case SIGN('<', '='): return left <= right;
	case SIGN('>', '='): return left >= right;
	case SIGN('=', '='): return left == right;
	case SIGN('!', '='): return left != right;
	case SIGN('&', '&'): return left && right;
	case SIGN('|', '|'): return left || right;
	default: return 0;
	}
	/* clang-format on */
}

static const struct trace_value *without_casts(const struct trace_value *value)
{
	while (value && value->type == TEP_PRINT_TYPE)
		value = value->operands[0];
	return value;
}

static const struct trace_value *chosen(const struct trace_value *choice,
					const struct trace_record *record)
{
	return choice->operands[value_number(choice->operands[0], record) ? 1 : 2];
}

static uint64_t operate(const struct trace_value *value, const struct trace_record *record)
{
	if (value->sign == '?')
		return value_number(chosen(value, record), record);

	const struct trace_value *left = value->operands[0];
	uint64_t right = value_number(value->operands[1], record);

	if (value->sign != '[')
		return calculate(value->sign, value_number(left, record), right);
	left = without_casts(left);
	if (!left || !left->field)
		return 0;
	return number_at(field_bytes(left->field, record->raw), right, left->field->elementsize);
}

uint64_t value_number(const struct trace_value *value, const struct trace_record *record)
{
	switch (value ? value->type : TEP_PRINT_NULL) {
	case TEP_PRINT_ATOM:
		return value->number;
	case TEP_PRINT_FIELD:
		return value->field ? field_number(value->field, record->raw) : 0;
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return value_bytes(value, record).size;
	case TEP_PRINT_TYPE:
		return value_number(value->operands[0], record) & value->number;
	case TEP_PRINT_OP:
		return operate(value, record);
	default:
		return 0;
	}
}

struct sonde_bytes value_bytes(const struct trace_value *value, const struct trace_record *record)
{
	value = without_casts(value);
	return value && value->field ? field_bytes(value->field, record->raw)
				     : (struct sonde_bytes){ "", 0 };
}

static void put_flags(struct buffer *out, const struct trace_value *value, uint64_t bits)
{
	const char *separator = "";

	vec_each(flag, &value->names) {
		if (!flag->number || flag->number == UINT64_MAX ||
		    (bits & flag->number) != flag->number)
			continue;
		put_printable(out, separator);
		put_printable(out, flag->name);
		separator = value->text;
		bits &= ~flag->number;
	}
	if (bits) {
		put_printable(out, separator);
		put_address(out, bits);
	}
}

static void put_symbol(struct buffer *out, const struct trace_value *value, uint64_t number)
{
	vec_each(symbol, &value->names) {
		if (symbol->number == number) {
			put_printable(out, symbol->name);
			return;
		}
	}
	put_address(out, number);
}

static void put_array(struct buffer *out, const struct trace_value *value,
		      const struct trace_record *record)
{
	struct sonde_bytes bytes = value_bytes(value->operands[0], record);
	uint64_t count = value_number(value->operands[1], record);
	uint64_t size = value_number(value->operands[2], record);

	if (value->type != TEP_PRINT_INT_ARRAY) {
		put_hex_bytes(out, bytes.data, MIN(count, bytes.size),
			      value->type == TEP_PRINT_HEX ? " " : "");
		return;
	}
	put_char(out, '{');
	for (size_t i = 0; size && i < MIN(count, bytes.size / size); i++) {
		put_text(out, i ? "," : "");
		put_address(out, number_at(bytes, i, size));
	}
	put_char(out, '}');
}

static void put_bitmask(struct buffer *out, struct sonde_bytes mask)
{
	for (size_t left = mask.size; left--;) {
		put_hex_bytes(out, (const char *)mask.data + left, 1, "");
		put_text(out, left && left % 4 == 0 ? "," : "");
	}
}

static void put_ranges(struct buffer *out, struct sonde_bytes mask)
{
	struct ranges ranges = { out };

	ranges_add_bitmap(&ranges, cursor_over(mask.data, mask.size));
	ranges_end(&ranges);
}

void put_bit_set(struct buffer *out, struct sonde_bytes mask, bool as_ranges)
{
	(as_ranges ? put_ranges : put_bitmask)(out, mask);
}

static void put_field(struct buffer *out, const struct tep_format_field *field,
		      const struct trace_record *record)
{
	if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) ||
	    (size_t)field->size != record->context->long_size) {
		put_field_text(out, field, record->raw);
		return;
	}

	uint64_t address = field_number(field, record->raw);
	const char *constant = table_pointer(&record->context->strings, address);

	if (constant)
		put_printable(out, constant);
	else
		put_hex(out, address, 0);
}

void put_value(struct buffer *out, const struct trace_value *value,
	       const struct trace_record *record)
{
	value = without_casts(value);
	switch (value ? value->type : TEP_PRINT_NULL) {
	case TEP_PRINT_ATOM:
		put_printable(out, value->text);
		break;
	case TEP_PRINT_FIELD:
	case TEP_PRINT_STRING:
	case TEP_PRINT_DYNAMIC_ARRAY:
		if (value->field)
			put_field(out, value->field, record);
		break;
	case TEP_PRINT_FLAGS:
		put_flags(out, value, value_number(value->operands[0], record));
		break;
	case TEP_PRINT_SYMBOL:
		put_symbol(out, value, value_number(value->operands[0], record));
		break;
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
	case TEP_PRINT_INT_ARRAY:
		put_array(out, value, record);
		break;
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
		put_bit_set(out, value_bytes(value, record), value->type == TEP_PRINT_CPUMASK);
		break;
	case TEP_PRINT_OP:
		if (value->sign == '?')
			put_value(out, chosen(value, record), record);
		break;
	default:
		break;
	}
}
