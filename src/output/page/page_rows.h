/* A page's samples. Where there are many, their times are rounded and those alike become one. */
#pragma once

#include "output/page/page_stacks.h"

struct page_row {
	uint32_t line, stack; /* together, the key to sort by */
	uint32_t thread, event;
	uint64_t time; /* 0 if it is not known */
	struct weight weight;
};

/* All zeroes is an empty set. */
struct page_rows {
	VEC(struct page_row) all;
	uint64_t first, last; /* times */
	uint64_t tick;
	size_t count_when_merged;
};

MUST_CHECK struct sonde_error *page_rows_add(struct page_rows *rows, struct page_row row);
void page_rows_free(struct page_rows *rows);

/* After pack_stacks: gives each row its stack's place, and sorts them by that. */
MUST_CHECK struct sonde_error *page_rows_finish(struct page_rows *rows,
						const struct page_stacks *stacks);

/* Writes "time". */
void pack_time(struct packer *packer, const struct page_rows *rows);

/* The columns "stack", "line", "thread" and "time". */
void pack_row_places(struct packer *packer, const struct page_rows *rows);

/* Makes the timeline start no later than this. */
static inline void page_rows_begin_by(struct page_rows *rows, uint64_t time)
{
	rows->first = MIN(rows->first ?: time, time);
}
