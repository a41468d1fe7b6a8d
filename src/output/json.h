/* Writes JSON as it goes. Each value takes a key, which is NULL outside an object. */
#pragma once

#include "base/buffer.h"

struct json {
	struct buffer *out;
	bool needs_comma;
};

/* Starts a value, whose JSON the caller appends to the buffer that is returned. */
struct buffer *json_value(struct json *json, const char *key);

/* The brackets are '{' and '}', or '[' and ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* The text must be printable. NULL is written as null. */
void json_text(struct json *json, const char *key, const char *text);

/* The same for any text, which it makes printable. */
void json_untrusted_text(struct json *json, const char *key, const char *text);

void json_number(struct json *json, const char *key, uint64_t number);
void json_signed(struct json *json, const char *key, int64_t number);
void json_real(struct json *json, const char *key, double number); /* null if not finite */
void json_bool(struct json *json, const char *key, bool value);

/* As a string, "0x...", since many readers round numbers above 2^53. */
void json_address(struct json *json, const char *key, uint64_t address);
