#include "binary/symbols.h"

#include "base/sort.h"

struct sonde_error *symbols_index(symbol_table *table,
				  bool (*is_better)(const struct symbol *a, const struct symbol *b))
{
	struct symbol *last = table->items;

	if (!table->count)
		return NULL;
	TRY_ALLOC(vec_sort_by_key(table));
	for (const struct symbol *next = last + 1; next < table->items + table->count; next++) {
		uint64_t distance = next->start - last->start;

		if (distance == 0) {
			if (is_better(next, last))
				*last = *next;
			continue;
		}
		if (distance < last->size) {
			if (next->size_is_bound && !last->size_is_bound)
				continue; /* a label inside a function */
			last->size = (uint32_t)distance;
		}
		*++last = *next;
	}
	table->count = (size_t)(last + 1 - table->items);
	return NULL;
}

size_t symbols_up_to(const symbol_table *table, uint64_t address)
{
	return partition_point(i, table->count, table->items[i].start <= address);
}

bool symbols_find(const symbol_table *table, uint64_t address, struct code_range *range)
{
	size_t count = symbols_up_to(table, address);
	const struct symbol *symbol = count ? &table->items[count - 1] : NULL;

	if (!symbol || address - symbol->start >= symbol->size)
		return false;
	*range = (struct code_range){ symbol->start, symbol->start + symbol->size, symbol->name };
	return true;
}
