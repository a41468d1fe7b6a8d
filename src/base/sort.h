/* A stable radix sort. On symbol tables it is four times as fast as qsort. */
#pragma once

#include "base/base.h"

/* Each item starts with its uint64_t key. False, with nothing changed, if memory ran out. */
MUST_CHECK bool sort_by_key(void *items, size_t count, size_t item_size);

#define vec_sort_by_key(vec) sort_by_key((vec)->items, (vec)->count, sizeof *(vec)->items)
