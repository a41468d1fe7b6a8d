/* Numbers distinct runs of bytes from 0, and keeps one copy of each. All zeroes is an empty one. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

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
void interner_free(struct interner *interner);

static inline const void *interned_at(const struct interner *interner, uint32_t number)
{
	return interner->all.items[number].bytes;
}
