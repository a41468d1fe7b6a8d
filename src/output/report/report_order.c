/* What rows have from their stems is sorted once for each stem, and then counts as one key. */
#include "output/report/report_order.h"

#include "analysis/sorter.h"

struct ordering {
	const struct sheet *sheet;
	struct sorter rows, stems;
	const void **sorted_stems; /* NULL if there are no stems */
	uint32_t *stem_ranks;

	/* What the key that is being added is of. */
	const struct column *column;
	size_t event;
	struct table text_places; /* by address: where each text of the column is in their order */
};

static void ordering_free(struct ordering *ordering)
{
	sorter_free(&ordering->rows);
	sorter_free(&ordering->stems);
	free(ordering->sorted_stems);
	free(ordering->stem_ranks);
	table_free(&ordering->text_places);
}

#define DEFINE_KEY(name, value)                                     \
	static uint64_t name(const void *context, const void *item) \
	{                                                           \
		const struct ordering *by = context;                \
		const struct row *row = item;                       \
                                                                    \
		(void)by;                                           \
		return value;                                       \
	}
#define CELL cell_of(by->sheet, row, by->column)
#define COSTS costs_of(&by->sheet->rows, row)

DEFINE_KEY(rank_of, CELL.rank)
DEFINE_KEY(text_of, table_find(&by->text_places, (uintptr_t)CELL.text)->number)
DEFINE_KEY(start_of, CELL.function ? CELL.function->start : 0)
DEFINE_KEY(detail_of, CELL.detail)
DEFINE_KEY(address_of, row->address)
DEFINE_KEY(stem_of, by->stem_ranks[row->stem])
DEFINE_KEY(cost_of, by->column->kind->of_cost(&COSTS[by->event]))
DEFINE_KEY(children_of, COSTS->children)
DEFINE_KEY(callers_of, row->most_callers)
DEFINE_KEY(callees_of, row->most_callees)

static struct sonde_error *add_shared_key(struct ordering *by, sorter_key *key, bool is_descending)
{
	const row_list *stems = &by->sheet->rows.stems;

	if (by->sorted_stems && !by->stems.items) {
		for (size_t i = 0; i < stems->count; i++)
			by->sorted_stems[i] = &stems->items[i];
		TRY(sorter_init(&by->stems, by->sorted_stems, stems->count));
	}
	return sorter_add_key(by->sorted_stems ? &by->stems : &by->rows, key, by, is_descending);
}

/* Hands the keys that the stems have got since the last call on to the rows. */
static struct sonde_error *add_stem_ranks(struct ordering *by)
{
	const row_list *stems = &by->sheet->rows.stems;
	const struct sorter *sorter = &by->stems;
	uint32_t rank = 0;

	if (!sorter->items)
		return NULL;
	TRY(sorter_sort(&by->stems));
	for (size_t i = 0, tie = 1; i < stems->count; i++) {
		bool is_tied = tie < sorter->count && sorter->places[tie] == i;

		rank += !is_tied || sorter->tied[tie].key != sorter->tied[tie - 1].key;
		tie += is_tied;
		by->stem_ranks[(const struct row *)by->sorted_stems[i] - stems->items] = rank;
	}
	sorter_free(&by->stems);
	return sorter_add_key(&by->rows, stem_of, by, false);
}

static struct sonde_error *add_own_key(struct ordering *by, sorter_key *key, bool is_descending)
{
	TRY(add_stem_ranks(by));
	return sorter_add_key(&by->rows, key, by, is_descending);
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct sonde_error *number_texts(struct ordering *by)
{
	struct table *places = &by->text_places;
	AUTO_VEC VEC(const char *) texts = { 0 };
	uint64_t place = 0;

	table_free(places);
	vec_each(row, distinct_rows(&by->sheet->rows)) {
		const char *text = CELL.text;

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

static struct sonde_error *add_cells(struct ordering *by)
{
	bool is_descending = by->column->kind->is_descending;

	if (by->column == by->sheet->report->plan.address)
		TRY(add_own_key(by, address_of, is_descending));
	else
		TRY(add_shared_key(by, rank_of, is_descending));
	if (by->column->kind->number_of)
		return NULL;
	TRY(number_texts(by));
	return by->text_places.count > 1 ? add_shared_key(by, text_of, is_descending) : NULL;
}

/* Of two rows with the same children, the caller has the longer paths below it. */
static struct sonde_error *add_children(struct ordering *by)
{
	const struct plan *plan = &by->sheet->report->plan;

	TRY(add_own_key(by, children_of, true));
	if (!plan->has_graphs)
		return NULL;
	return add_own_key(by, plan->callers_first ? callees_of : callers_of, plan->callers_first);
}

static struct sonde_error *add_column(struct ordering *by, const struct column *column)
{
	by->column = column;
	if (!column->kind->of_cost)
		return add_cells(by);
	if (column == by->sheet->report->plan.children)
		return add_children(by);
	for (by->event = 0; by->event < by->sheet->events.count; by->event++)
		TRY(add_own_key(by, cost_of, true));
	return NULL;
}

static struct sonde_error *add_details(struct ordering *by, const struct column *column)
{
	by->column = column;
	TRY(add_shared_key(by, start_of, false));
	return add_shared_key(by, detail_of, false);
}

struct sonde_error *sheet_sort(struct sheet *sheet)
{
	const struct plan *plan = &sheet->report->plan;
	size_t stems = sheet->rows.stems.count;
	CLEANUP(ordering_free) struct ordering by = { sheet };

	TRY(sorter_init(&by.rows, (const void **)sheet->order.items, sheet->order.count));
	TRY_ALLOC(!stems || ((by.sorted_stems = calloc(stems, sizeof *by.sorted_stems)) &&
			     (by.stem_ranks = calloc(stems, sizeof *by.stem_ranks))));
	for (size_t i = 0; i < plan->sort_count; i++)
		TRY(add_column(&by, plan->sorted_by[i]));
	for (size_t i = 0; i < plan->sort_count; i++)
		if (plan->sorted_by[i]->kind->marks_inlined)
			TRY(add_details(&by, plan->sorted_by[i]));
	TRY(add_stem_ranks(&by));
	return sorter_sort(&by.rows);
}
