/* A typed array that grows. All zeroes is an empty one. */
#pragma once

#include "base/base.h"

#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Makes room for `extra` more items. False if memory ran out. */
#define vec_reserve(vec, extra)                       \
	((vec)->capacity - (vec)->count >= (extra) || \
	 vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items))

#define vec_push(vec, ...) \
	(vec_reserve(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

#define vec_each(item, vec)                                  \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                               \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) \
			  : (void)0)

/* Removes `how_many` items, starting with the one at `index`. */
#define vec_remove(vec, index, how_many) \
	vec_close_gap((vec)->items, &(vec)->count, index, how_many, sizeof *(vec)->items)

#define vec_free(vec) (free((vec)->items), memset((vec), 0, sizeof *(vec)))

MUST_CHECK bool vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
void vec_close_gap(void *items, size_t *count, size_t index, size_t how_many, size_t item_size);

/* A scope guard for any VEC, whose first member is its allocation. */
#define AUTO_VEC AUTO_FREE
