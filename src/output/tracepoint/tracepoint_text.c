#include "output/tracepoint/tracepoint_text.h"

#include <ctype.h>
#include <inttypes.h>

#include "output/text.h"
#include "output/tracepoint/tracepoint_pointer.h"

enum {
	MAX_WIDTH = 4096,
	NO_PRECISION = -1,
};

/* A stretch of literal text, and the printf conversion that follows it. */
struct conversion {
	size_t literal_start, literal_size;
	char letter;   /* 0 after the last literal */
	char style[8]; /* what follows "%p" */
	char plus;     /* what goes before a positive number, or 0 */
	bool is_left_aligned, is_zero_padded, is_alternate;
	int longs; /* how many "l", less how many "h" */
	int width, precision;
	struct trace_value *value, *width_value, *precision_value;
};

struct parser {
	struct trace_format *format;
	const char *text;
	const struct tep_print_arg *argument;
};

static bool skip(struct parser *parser, char c)
{
	bool is_there = *parser->text == c;

	parser->text += is_there;
	return is_there;
}

static void parse_literal(struct parser *parser)
{
	struct buffer *out = &parser->format->literals;

	for (;;) {
		size_t size = strcspn(parser->text, "%\\");

		put_printable_bytes(out, parser->text, size);
		parser->text += size;
		if (starts_with(parser->text, "%%"))
			parser->text++;
		else if (!skip(parser, '\\') || !*parser->text)
			return;

		if (skip(parser, 'n'))
			put_char(out, '\n');
		else if (skip(parser, 't'))
			put_char(out, '\t');
		else if (skip(parser, 'r'))
			put_printable(out, "\r");
		else
			put_printable_bytes(out, parser->text++, 1);
	}
}

static struct sonde_error *take_argument(struct parser *parser, struct trace_value **value)
{
	const struct tep_print_arg *argument = parser->argument;

	parser->argument = argument ? argument->next : NULL;
	return value_compile(parser->format->event, argument, value);
}

static struct sonde_error *parse_size(struct parser *parser, int *size, struct trace_value **value)
{
	*size = 0;
	if (skip(parser, '*'))
		return take_argument(parser, value);
	for (; isdigit((unsigned char)*parser->text); parser->text++)
		*size = MIN(*size * 10 + *parser->text - '0', MAX_WIDTH);
	return NULL;
}

/* Moves past the characters that are in `set`, and returns how many there are. */
static size_t take_all(struct parser *parser, const char *set, const char **start)
{
	*start = parser->text;
	parser->text += strspn(parser->text, set);
	return (size_t)(parser->text - *start);
}

static struct sonde_error *parse_conversion(struct parser *parser, struct conversion *conversion)
{
	const char *start;
	size_t count = take_all(parser, "-0#+ ", &start);

	conversion->is_left_aligned = memchr(start, '-', count);
	conversion->is_zero_padded = memchr(start, '0', count);
	conversion->is_alternate = memchr(start, '#', count);
	conversion->plus = memchr(start, '+', count) ? '+' : memchr(start, ' ', count) ? ' ' : 0;
	TRY(parse_size(parser, &conversion->width, &conversion->width_value));
	if (skip(parser, '.'))
		TRY(parse_size(parser, &conversion->precision, &conversion->precision_value));
	for (count = take_all(parser, "hlLzZtj", &start); count--; start++)
		conversion->longs += *start == 'h' ? -1 : *start == 'L' || *start == 'j' ? 2 : 1;
	conversion->letter = *parser->text;
	parser->text += *parser->text != 0;
	for (size_t i = 0; conversion->letter == 'p' && isalnum((unsigned char)*parser->text) &&
			   i + 1 < sizeof conversion->style;
	     i++)
		conversion->style[i] = *parser->text++;
	return take_argument(parser, &conversion->value);
}

static bool is_parsed(const struct tep_event *event)
{
	return !(event->flags & TEP_EVENT_FL_FAILED) && event->print_fmt.format;
}

struct sonde_error *trace_format_compile(struct trace_format *format)
{
	const struct tep_print_fmt *print = &format->event->print_fmt;
	struct parser parser = { format, print->format, print->args };

	while (is_parsed(format->event) && *parser.text) {
		struct conversion next = { format->literals.size, .precision = NO_PRECISION };

		parse_literal(&parser);
		next.literal_size = format->literals.size - next.literal_start;
		TRY_ALLOC(vec_push(&format->conversions, next));
		if (skip(&parser, '%'))
			TRY(parse_conversion(
				&parser,
				&format->conversions.items[format->conversions.count - 1]));
	}
	return buffer_check(&format->literals);
}

void trace_format_free(struct trace_format *format)
{
	vec_each(conversion, &format->conversions) {
		value_free(conversion->value);
		value_free(conversion->width_value);
		value_free(conversion->precision_value);
	}
	vec_free(&format->conversions);
	buffer_free(&format->literals);
}

static size_t size_of_number(int longs, size_t long_size)
{
	if (longs > 0)
		return longs == 1 ? long_size : 8;
	return longs == 0 ? 4 : longs == -1 ? 2 : 1;
}

/* Puts the sign or the "0x", and returns the number that is left for the digits. */
static uint64_t put_prefix(struct buffer *out, const struct conversion *conversion,
			   const struct trace_record *record)
{
	size_t size = size_of_number(conversion->longs, record->context->long_size);
	uint64_t number = value_number(conversion->value, record) & UINT64_MAX >> (64 - 8 * size);
	char letter = conversion->letter;

	if (letter == 'd' || letter == 'i') {
		bool is_negative = with_sign(number, size) < 0;

		if (is_negative || conversion->plus)
			put_char(out, (char)(is_negative ? '-' : conversion->plus));
		return is_negative ? -(uint64_t)with_sign(number, size) : number;
	}
	if (conversion->is_alternate && number && letter != 'u')
		put_text(out, letter == 'o' ? "0" : "0x");
	return number;
}

static void put_number(struct buffer *out, const struct conversion *conversion, size_t width,
		       int precision, const struct trace_record *record)
{
	size_t start = out->size;
	uint64_t number = put_prefix(out, conversion, record);
	size_t digits = out->size;

	if (conversion->letter == 'x' || conversion->letter == 'X')
		put_hex(out, number, 0);
	else if (conversion->letter == 'o')
		put_octal(out, number);
	else
		put_decimal(out, number, 0, ' ');
	for (size_t i = start; conversion->letter == 'X' && i < out->size; i++)
		out->data[i] = (char)toupper(out->data[i]);
	if (precision >= 0)
		insert_padding(out, digits, (size_t)precision, '0');
	else if (conversion->is_zero_padded && !conversion->is_left_aligned)
		insert_padding(out, digits, width - MIN(width, digits - start), '0');
}

static void put_cut_value(struct buffer *out, const struct trace_value *value, int precision,
			  const struct trace_record *record)
{
	size_t start = out->size;

	put_value(out, value, record);
	if (precision < 0 || out->size - start <= (size_t)precision)
		return;
	out->size = start + (size_t)precision;
	while (out->size > start && (out->data[out->size] & 0xc0) == 0x80) /* inside a character */
		out->size--;
}

static int size_given(int size, const struct trace_value *value, const struct trace_record *record)
{
	return value ? MAX(MIN((int)value_number(value, record), MAX_WIDTH), -MAX_WIDTH) : size;
}

static void put_conversion(struct buffer *out, const struct conversion *conversion,
			   const struct trace_record *record)
{
	int width = size_given(conversion->width, conversion->width_value, record);
	int precision = size_given(conversion->precision, conversion->precision_value, record);
	size_t start = out->size;

	switch (conversion->letter) {
	case 0:
		return;
	case 'p':
		put_pointer(out, conversion->style, conversion->value, record);
		return;
	case 's':
		put_cut_value(out, conversion->value, precision, record);
		break;
	case 'c':
		put_printable(out, (char[]){ (char)value_number(conversion->value, record), 0 });
		break;
	default:
		put_number(out, conversion, (size_t)abs(width), precision, record);
	}
	if (conversion->is_left_aligned || width < 0)
		append_padding(out, start, (size_t)abs(width));
	else if (width)
		insert_padding(out, start, (size_t)width, ' ');
}

static bool is_array(const struct tep_format_field *field)
{
	return field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || field->size > 8;
}

/* The parser takes arrays of u8 for strings too. */
static bool is_string(const struct tep_format_field *field)
{
	return is_array(field) && field->type && strstr(field->type, "char") &&
	       !strstr(field->type, "unsigned");
}

static bool is_address(const struct tep_format_field *field)
{
	return field->flags & TEP_FIELD_IS_POINTER ||
	       (field->flags & TEP_FIELD_IS_LONG && !(field->flags & TEP_FIELD_IS_SIGNED));
}

static bool holds_text(struct sonde_bytes bytes)
{
	const char *text = bytes.data;

	for (size_t i = 0; i < bytes.size && text[i]; i++)
		if (!isprint((unsigned char)text[i]) && !isspace((unsigned char)text[i]))
			return false;
	return true;
}

static void put_bare_field(struct buffer *out, const struct tep_format_field *field,
			   struct sonde_bytes raw)
{
	struct sonde_bytes bytes = field_bytes(field, raw);
	uint64_t number = field_number(field, raw);

	if (is_string(field) && holds_text(bytes)) {
		put_field_text(out, field, raw);
	} else if (is_array(field)) {
		put_text(out, "ARRAY[");
		put_hex_bytes(out, bytes.data, bytes.size, ", ");
		put_char(out, ']');
	} else if (is_address(field)) {
		put_address(out, number);
	} else if (field->flags & TEP_FIELD_IS_SIGNED) {
		put_format(out, "%" PRId64, with_sign(number, (size_t)field->size));
	} else {
		put_decimal(out, number, 0, ' ');
	}
}

static void put_bare_fields(struct buffer *out, const struct tep_event *event,
			    struct sonde_bytes raw)
{
	put_text(out, "[FAILED TO PARSE]");
	for (const struct tep_format_field *field = event->format.fields; field;
	     field = field->next) {
		put_char(out, ' ');
		put_printable(out, field->name);
		put_char(out, '=');
		put_bare_field(out, field, raw);
	}
}

void put_trace(struct buffer *out, const struct trace_format *format,
	       const struct trace_record *record)
{
	if (!is_parsed(format->event))
		put_bare_fields(out, format->event, record->raw);
	vec_each(conversion, &format->conversions) {
		put_bytes(out, format->literals.data + conversion->literal_start,
			  conversion->literal_size);
		put_conversion(out, conversion, record);
	}
}

static void json_element(struct json *json, const char *key, const struct tep_format_field *field,
			 uint64_t number, size_t size)
{
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;

	if (field->flags & TEP_FIELD_IS_POINTER || (!is_signed && number >> 53))
		json_address(json, key, number);
	else if (is_signed)
		json_signed(json, key, with_sign(number, size));
	else
		json_number(json, key, number);
}

static void json_array(struct json *json, const char *key, const struct tep_format_field *field,
		       struct sonde_bytes bytes)
{
	size_t size = field->elementsize && field->elementsize <= 8 ? field->elementsize : 1;

	json_open(json, key, '[');
	for (size_t i = 0; i < bytes.size / size; i++)
		json_element(json, NULL, field, number_at(bytes, i, size), size);
	json_close(json, ']');
}

void json_trace_fields(struct json *json, const struct trace_format *format, struct sonde_bytes raw,
		       struct buffer *scratch)
{
	for (const struct tep_format_field *field = format->event->format.fields; field;
	     field = field->next) {
		scratch->size = 0;
		put_printable(scratch, field->name);
		put_char(scratch, '\0');

		size_t key_size = scratch->size;

		if (is_string(field))
			put_field_text(scratch, field, raw);

		const char *key = buffer_text(scratch);

		if (scratch->failed)
			return;
		if (is_string(field))
			json_text(json, key, key + key_size);
		else if (is_array(field))
			json_array(json, key, field, field_bytes(field, raw));
		else
			json_element(json, key, field, field_number(field, raw),
				     (size_t)field->size);
	}
}
