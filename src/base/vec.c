#include "base/vec.h"

bool vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(needed, MAX(*capacity * 2, 8));
	void *memory;

	/* Copied, not cast, as `items` points at a pointer of some other type. */
	memcpy(&memory, items, sizeof memory);
	memory = reallocarray(memory, grown, item_size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof memory);
	*capacity = grown;
	return true;
}

void vec_close_gap(void *items, size_t *count, size_t index, size_t how_many, size_t item_size)
{
	if (!how_many)
		return;

	char *gap = (char *)items + index * item_size;

	*count -= how_many;
	memmove(gap, gap + how_many * item_size, (*count - index) * item_size);
}
