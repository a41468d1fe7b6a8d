#include "analysis/exception_table.h"

static void count(struct exception_counts *counts, const struct occurrence *occurrence)
{
	counts->all++;
	counts->resumed[occurrence->resumption]++;
}

static struct sonde_error *add(void *context, const struct occurrence *occurrence)
{
	struct exception_table *table = context;
	struct table_slot *slot = table_insert(
		&table->by_key, (uint64_t)occurrence->site->index << 8 | occurrence->kind);

	TRY_ALLOC(slot);
	if (!slot->number) {
		TRY_ALLOC(vec_push(&table->rows,
				   (struct exception_row){ occurrence->site, occurrence->kind }));
		slot->number = table->rows.count;
	}
	count(&table->rows.items[slot->number - 1].counts, occurrence);
	count(&table->kinds[occurrence->kind], occurrence);
	count(&table->whole, occurrence);
	table->inferred += occurrence->is_inferred;
	return NULL;
}

static int by_count(const void *left, const void *right)
{
	const struct exception_row *a = left, *b = right;
	int order = compare_u64(b->counts.all, a->counts.all);

	order = order ?: compare_u64(a->site->module->number, b->site->module->number);
	order = order ?: compare_u64(a->site->offset, b->site->offset);
	return order ?: compare_u64(a->kind, b->kind);
}

struct sonde_error *exception_table_fill(struct exception_table *table, struct replay *replay,
					 unsigned kinds)
{
	TRY(find_exceptions(replay, kinds, add, table));
	vec_sort(&table->rows, by_count);
	return NULL;
}

void exception_table_free(struct exception_table *table)
{
	vec_free(&table->rows);
	table_free(&table->by_key);
}
