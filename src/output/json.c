#include "output/json.h"

#include <math.h>

#include "output/text.h"

static void put_quoted(struct buffer *out, const char *text)
{
	put_char(out, '"');
	for (size_t plain; text[plain = strcspn(text, "\"\\")]; text += plain + 1) {
		put_bytes(out, text, plain);
		put_char(out, '\\');
		put_char(out, text[plain]);
	}
	put_text(out, text);
	put_char(out, '"');
}

struct buffer *json_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		put_char(json->out, ',');
	if (key) {
		put_quoted(json->out, key);
		put_char(json->out, ':');
	}
	json->needs_comma = true;
	return json->out;
}

void json_open(struct json *json, const char *key, char bracket)
{
	put_char(json_value(json, key), bracket);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	put_char(json->out, bracket);
	json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		put_quoted(json_value(json, key), text);
	else
		put_text(json_value(json, key), "null");
}

void json_untrusted_text(struct json *json, const char *key, const char *text)
{
	AUTO_BUFFER struct buffer printable = { 0 };

	put_printable(&printable, text ?: "");
	json_text(json, key, text ? buffer_text(&printable) : NULL);
	json->out->failed |= printable.failed;
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	put_decimal(json_value(json, key), number, 0, ' ');
}

void json_signed(struct json *json, const char *key, int64_t number)
{
	put_text(json_value(json, key), number < 0 ? "-" : "");
	put_decimal(json->out, number < 0 ? -(uint64_t)number : (uint64_t)number, 0, ' ');
}

void json_bool(struct json *json, const char *key, bool value)
{
	put_text(json_value(json, key), value ? "true" : "false");
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	put_text(json_value(json, key), "\"0x");
	put_hex(json->out, address, 0);
	put_char(json->out, '"');
}

void json_real(struct json *json, const char *key, double number)
{
	if (isfinite(number))
		put_format(json_value(json, key), "%.6g", number);
	else
		json_text(json, key, NULL);
}
