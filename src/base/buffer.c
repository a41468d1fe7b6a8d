#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vec.h"

bool buffer_grow(struct buffer *buffer, size_t extra)
{
	size_t needed; /* with a spare byte, for buffer_text's NUL */

	if (__builtin_add_overflow(buffer->size + 1, extra, &needed) ||
	    !vec_grow(&buffer->data, &buffer->capacity, MAX(needed, 256), 1))
		buffer->failed = true;
	return !buffer->failed;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void put_repeated(struct buffer *buffer, char c, size_t count)
{
	char *room = buffer_room(buffer, count);

	if (room) {
		memset(room, c, count);
		buffer->size += count;
	}
}

void put_format(struct buffer *buffer, const char *format, ...)
{
	for (size_t needed = 128; buffer_room(buffer, needed);) {
		size_t room = buffer->capacity - buffer->size;
		va_list args;

		va_start(args, format);
		needed = (size_t)vsnprintf(buffer->data + buffer->size, room, format, args);
		va_end(args);
		if (needed < room) {
			buffer->size += needed;
			return;
		}
	}
}

const char *buffer_text(struct buffer *buffer)
{
	char *end = buffer_room(buffer, 0);

	if (!end || buffer->failed)
		return "";
	*end = '\0';
	return buffer->data;
}
