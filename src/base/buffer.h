/*
 * Bytes that are built up piece by piece. All zeroes is an empty buffer. When memory runs out,
 * `failed` is set and stays set, so a writer checks once at its end.
 */
#pragma once

#include "base/error.h"

struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

#define AUTO_BUFFER CLEANUP(buffer_free)

bool buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);

/* Room for `size` more bytes, which are not yet counted in buffer->size; or NULL. */
static inline char *buffer_room(struct buffer *buffer, size_t size)
{
	if (buffer->capacity - buffer->size <= size && !buffer_grow(buffer, size))
		return NULL;
	return buffer->data + buffer->size;
}

static inline struct sonde_error *buffer_check(const struct buffer *buffer)
{
	return buffer->failed ? error_no_memory() : NULL;
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	char *room = buffer_room(buffer, size);

	if (room && size) {
		memcpy(room, bytes, size);
		buffer->size += size;
	}
}

#define DEFINE_PUT(bits)                                                            \
	static inline void put_u##bits(struct buffer *buffer, uint##bits##_t value) \
	{                                                                           \
		put_bytes(buffer, &value, sizeof value);                            \
	}
DEFINE_PUT(8)
DEFINE_PUT(16)
DEFINE_PUT(32)
DEFINE_PUT(64)
#undef DEFINE_PUT

static inline void put_char(struct buffer *buffer, char c)
{
	put_bytes(buffer, &c, 1);
}

/* Text without its NUL. */
static inline void put_text(struct buffer *buffer, const char *text)
{
	put_bytes(buffer, text, strlen(text));
}

/* Text with its NUL. */
static inline void put_string(struct buffer *buffer, const char *text)
{
	put_bytes(buffer, text, strlen(text) + 1);
}

void put_repeated(struct buffer *buffer, char c, size_t count);
PRINTF_LIKE(2) void put_format(struct buffer *buffer, const char *format, ...);

/* The contents as a C string, valid until the next change; "" if memory ran out. */
const char *buffer_text(struct buffer *buffer);
