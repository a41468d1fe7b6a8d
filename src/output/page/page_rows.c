#include "output/page/page_rows.h"

#include "base/sort.h"

enum {
	FIRST_MERGE_AT = 1 << 21, /* rows */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the stack is the high half of the key");

/* Times hardly compress, so they get three bytes a row, or two, or less. */
static uint64_t most_ticks(size_t rows)
{
	return rows < 200000 ? BIT(24) : rows < 1500000 ? BIT(16) : BIT(13);
}

static uint64_t tick_of(const struct page_rows *rows, uint64_t time)
{
	return time ? time / rows->tick - rows->first / rows->tick : 0;
}

/* Each tick is a multiple of the one before, so rounding twice is like rounding once. */
static void round_times(struct page_rows *rows)
{
	rows->tick = rows->tick ?: 1;
	while (tick_of(rows, rows->last) >= most_ticks(rows->all.count))
		rows->tick *= 10;
	vec_each(row, &rows->all)
		if (row->time)
			row->time = MAX(row->time - row->time % rows->tick, rows->first);
}

static bool is_same_place(const struct page_row *a, const struct page_row *b)
{
	return a->stack == b->stack && a->line == b->line;
}

static int by_origin(const void *left, const void *right)
{
	const struct page_row *a = left, *b = right;

	return compare_u64(a->event, b->event) ?: compare_u64(a->thread, b->thread) ?:
						  compare_u64(a->time, b->time);
}

static struct sonde_error *sort_rows(struct page_rows *rows)
{
	TRY_ALLOC(vec_sort_by_key(&rows->all));

	struct page_row *all = rows->all.items;

	for (size_t start = 0, end; start < rows->all.count; start = end) {
		bool is_sorted = true;

		for (end = start + 1;
		     end < rows->all.count && is_same_place(all + start, all + end); end++)
			is_sorted &= by_origin(all + end - 1, all + end) <= 0;
		if (!is_sorted)
			qsort(all + start, end - start, sizeof *all, by_origin);
	}
	return NULL;
}

static struct sonde_error *merge(struct page_rows *rows)
{
	size_t count = 0;

	round_times(rows);
	TRY(sort_rows(rows));
	vec_each(row, &rows->all) {
		struct page_row *kept = &rows->all.items[count ? count - 1 : 0];

		if (count && is_same_place(kept, row) && !by_origin(kept, row))
			weight_add(&kept->weight, row->weight);
		else
			rows->all.items[count++] = *row;
	}
	rows->all.count = rows->count_when_merged = count;
	return NULL;
}

struct sonde_error *page_rows_add(struct page_rows *rows, struct page_row row)
{
	if (row.time) {
		page_rows_begin_by(rows, row.time);
		rows->last = MAX(rows->last, row.time);
	}
	TRY_ALLOC(vec_push(&rows->all, row));
	return rows->all.count < MAX(2 * rows->count_when_merged, FIRST_MERGE_AT) ? NULL
										  : merge(rows);
}

void page_rows_free(struct page_rows *rows)
{
	vec_free(&rows->all);
}

struct sonde_error *page_rows_finish(struct page_rows *rows, const struct page_stacks *stacks)
{
	vec_each(row, &rows->all)
		row->stack = stacks->node_places.items[row->stack];
	return merge(rows);
}

void pack_time(struct packer *packer, const struct page_rows *rows)
{
	struct json *json = &packer->json;

	if (!rows->last) {
		json_text(json, "time", NULL);
		return;
	}
	json_open(json, "time", '{');
	json_number(json, "tick", rows->tick);
	json_number(json, "ticks", tick_of(rows, rows->last) + 1);
	json_close(json, '}');
}

void pack_row_places(struct packer *packer, const struct page_rows *rows)
{
	pack_column(packer, "stack", row, &rows->all, row->stack);
	pack_column(packer, "line", row, &rows->all, row->line);
	pack_column(packer, "thread", row, &rows->all, row->thread);
	pack_column(packer, "time", row, &rows->all, tick_of(rows, row->time));
}
