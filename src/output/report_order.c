/* The sorter takes the least significant key first, so all here goes backwards. */
#include "output/report_order.h"

#include "analysis/sorter.h"

#define SORT_BY(sorter, sheet, is_descending, row, value)                 \
	({                                                                \
		for (size_t i_ = 0; i_ < (sheet)->order.count; i_++) {    \
			const struct row *row = (sheet)->order.items[i_]; \
			(sorter)->values[i_] = (value);                   \
		}                                                         \
		sorter_add_key(sorter, is_descending);                    \
	})

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Gives each text of the column its place in their order, by its address. */
static struct sonde_error *number_texts(const struct sheet *sheet, const struct column *column,
					struct table *places)
{
	AUTO_VEC VEC(const char *) texts = { 0 };
	uint64_t place = 0;

	vec_each(row, &sheet->order) {
		const char *text = cell_of(sheet, *row, column).text;

		if (!table_find(places, (uintptr_t)text))
			TRY_ALLOC(table_insert(places, (uintptr_t)text) && vec_push(&texts, text));
	}
	vec_sort(&texts, compare_texts);
	for (size_t i = 1; i < texts.count; i++) {
		place += !equal(texts.items[i - 1], texts.items[i]);
		table_find(places, (uintptr_t)texts.items[i])->number = place;
	}
	return NULL;
}

static struct sonde_error *sort_by_cells(struct sorter *sorter, const struct sheet *sheet,
					 const struct column *column)
{
	CLEANUP(table_free) struct table places = { 0 };
	bool is_descending = column->kind->is_descending;

	if (!column->kind->number_of)
		TRY(number_texts(sheet, column, &places));
	if (places.count > 1)
		TRY(SORT_BY(
			sorter, sheet, is_descending, row,
			table_find(&places, (uintptr_t)cell_of(sheet, row, column).text)->number));
	return SORT_BY(sorter, sheet, is_descending, row, cell_of(sheet, row, column).rank);
}

static uint64_t start_of(struct cell cell)
{
	return cell.function ? cell.function->start : 0;
}

static struct sonde_error *sort_by_details(struct sorter *sorter, const struct sheet *sheet,
					   const struct column *column)
{
	TRY(SORT_BY(sorter, sheet, false, row, cell_of(sheet, row, column).detail));
	return SORT_BY(sorter, sheet, false, row, start_of(cell_of(sheet, row, column)));
}

/* Of two rows with the same children, the caller has the longer paths below it. */
static struct sonde_error *sort_by_children(struct sorter *sorter, const struct sheet *sheet)
{
	const struct plan *plan = &sheet->report->plan;

	if (plan->has_graphs)
		TRY(SORT_BY(sorter, sheet, plan->callers_first, row,
			    plan->callers_first ? row->most_callees : row->most_callers));
	return SORT_BY(sorter, sheet, true, row, costs_of(&sheet->rows, row)->children);
}

static struct sonde_error *sort_by_column(struct sorter *sorter, const struct sheet *sheet,
					  const struct column *column)
{
	if (!column->kind->of_cost)
		return sort_by_cells(sorter, sheet, column);
	if (column == sheet->report->plan.children)
		return sort_by_children(sorter, sheet);
	for (size_t event = sheet->events.count; event--;)
		TRY(SORT_BY(sorter, sheet, true, row,
			    column->kind->of_cost(&costs_of(&sheet->rows, row)[event])));
	return NULL;
}

struct sonde_error *sheet_sort(struct sheet *sheet)
{
	const struct plan *plan = &sheet->report->plan;
	CLEANUP(sorter_free) struct sorter sorter;

	TRY(sorter_init(&sorter, sheet->order.count));
	for (size_t i = plan->sort_count; i--;)
		if (plan->sorted_by[i]->kind->marks_inlined)
			TRY(sort_by_details(&sorter, sheet, plan->sorted_by[i]));
	for (size_t i = plan->sort_count; i--;)
		TRY(sort_by_column(&sorter, sheet, plan->sorted_by[i]));
	return sorter_finish(&sorter, (const void **)sheet->order.items);
}
