/* A view into a file that may be huge, and may shrink while it is read. */
#pragma once

#include "base/cursor.h"

enum {
	WINDOW_SIZE = KiB(256),
};

struct window {
	int fd;
	char *bytes; /* WINDOW_SIZE of them, for the caller to provide */
	size_t read_ahead;
	uint64_t offset;
	size_t size;
};

/* The bytes from `offset` on: at least `wanted`, unless the file or the window ends first. */
static inline struct cursor window_at(struct window *window, uint64_t offset, size_t wanted)
{
	if (offset < window->offset || offset + wanted > window->offset + window->size) {
		ssize_t size = pread(window->fd, window->bytes,
				     MIN(wanted + window->read_ahead, WINDOW_SIZE), (off_t)offset);

		window->offset = offset;
		window->size = (size_t)MAX(size, 0);
	}

	size_t skipped = offset - window->offset;

	return cursor_over(window->bytes + skipped, window->size - skipped);
}
