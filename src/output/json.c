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

static struct buffer *begin_value(struct json *json, const char *key)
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
	put_char(begin_value(json, key), bracket);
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
		put_quoted(begin_value(json, key), text);
	else
		put_text(begin_value(json, key), "null");
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	put_decimal(begin_value(json, key), number, 0, ' ');
}

void json_signed(struct json *json, const char *key, int64_t number)
{
	put_text(begin_value(json, key), number < 0 ? "-" : "");
	put_decimal(json->out, number < 0 ? -(uint64_t)number : (uint64_t)number, 0, ' ');
}

void json_bool(struct json *json, const char *key, bool value)
{
	put_text(begin_value(json, key), value ? "true" : "false");
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	put_text(begin_value(json, key), "\"0x");
	put_hex(json->out, address, 0);
	put_char(json->out, '"');
}

void json_real(struct json *json, const char *key, double number)
{
	json_text(json, key, NULL);
	if (isfinite(number) && !json->out->failed) {
		json->out->size -= strlen("null");
		put_format(json->out, "%.6g", number);
	}
}
