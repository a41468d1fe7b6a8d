/*
 * Checked reading of untrusted bytes. A read past the end gives zeroes or NULL and sets
 * `overrun`, so a parser checks once at its end, and before it trusts a count.
 */
#pragma once

#include "base/base.h"

struct cursor {
	const uint8_t *pos, *end;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, bytes ? (const uint8_t *)bytes + size : NULL, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->pos);
}

static inline const void *take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *start = cursor->pos;
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(cursor)) {
		cursor->overrun = true;
		cursor->pos = cursor->end;
		return NULL;
	}
	if (size) /* or `pos` may be NULL */
		cursor->pos += size;
	return start;
}

static inline const void *take_bytes(struct cursor *cursor, uint64_t size)
{
	return take_array(cursor, size, 1);
}

static inline void take_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *from = take_bytes(cursor, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

#define DEFINE_TAKE(bits)                                                \
	static inline uint##bits##_t take_u##bits(struct cursor *cursor) \
	{                                                                \
		uint##bits##_t value;                                    \
		take_copy(cursor, &value, sizeof value);                 \
		return value;                                            \
	}
DEFINE_TAKE(8)
DEFINE_TAKE(16)
DEFINE_TAKE(32)
DEFINE_TAKE(64)
#undef DEFINE_TAKE

static inline uint64_t take_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = take_u8(cursor);
		value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t take_uleb(struct cursor *cursor)
{
	return take_leb(cursor, false);
}

static inline int64_t take_sleb(struct cursor *cursor)
{
	return (int64_t)take_leb(cursor, true);
}

/* A NUL-terminated string, or "" on overrun. */
static inline const char *take_string(struct cursor *cursor)
{
	size_t length = cursor->pos ? strnlen((const char *)cursor->pos, cursor_left(cursor)) : 0;

	return take_bytes(cursor, length + 1) ?: "";
}

/* A cursor over the next `size` bytes. */
static inline struct cursor take_cursor(struct cursor *cursor, uint64_t size)
{
	const void *bytes = take_bytes(cursor, size);

	return bytes ? cursor_over(bytes, size) : *cursor;
}
