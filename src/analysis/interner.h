/* Numbers distinct runs of bytes from 0, and keeps one copy of each. All zeroes is an empty one. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

enum {
	CACHE_LINE = 64,
	MOST_AT_ONCE = 64, /* for intern_many */
};

struct interned {
	void *bytes; /* they never move, and a NUL follows them */
	size_t size;
};

struct interner {
	VEC(struct interned) all; /* by number */
	struct table by_hash;
	VEC(char *) blocks; /* that hold the copies */
	char *room;
	size_t room_left;
};

MUST_CHECK struct sonde_error *intern(struct interner *interner, const void *bytes, size_t size,
				      uint32_t *number);

/* For `count` runs of one size, end to end. It waits for memory once for all, not for each. */
MUST_CHECK struct sonde_error *intern_many(struct interner *interner, const void *runs, size_t size,
					   size_t count, uint32_t *numbers);
void interner_free(struct interner *interner);

static inline void prefetch_bytes(const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(bytes + at);
	__builtin_prefetch(bytes + size);
	__asm__ volatile(""); /* or GCC drops the calls of a function that does nothing else */
}

static inline const void *interned_at(const struct interner *interner, uint32_t number)
{
	return interner->all.items[number].bytes;
}
