#include "binary/aliases.h"

#include <gelf.h>

#include "base/sort.h"
#include "binary/demangle.h"

static int compare_kinds(const struct symbol *a, const struct symbol *b)
{
	int a_binding = GELF_ST_BIND(a->info), b_binding = GELF_ST_BIND(b->info);

	return compare_u64(!a->size_is_bound, !b->size_is_bound) ?:
	       compare_u64(GELF_ST_TYPE(a->info) != STT_NOTYPE, GELF_ST_TYPE(b->info) != STT_NOTYPE) ?:
	       compare_u64(a_binding != STB_WEAK, b_binding != STB_WEAK) ?:
	       compare_u64(a_binding == STB_GLOBAL, b_binding == STB_GLOBAL);
}

static int compare_names(const char *a, const char *b)
{
	return compare_u64(strspn(b, "_"), strspn(a, "_")) ?: compare_u64(strlen(a), strlen(b));
}

static bool is_better(const struct symbol *a, const struct symbol *b)
{
	int order = compare_kinds(a, b);

	return order ? order > 0 : compare_names(a->name, b->name) > 0;
}

static bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

struct sonde_error *aliases_index(symbol_table *table, symbol_table *aliases)
{
	const struct symbol *items;

	TRY_ALLOC(vec_sort_by_key(table));
	items = table->items;
	for (size_t first = 0, end; first < table->count; first = end) {
		bool any_mangled = false;

		for (end = first + 1; end < table->count && items[end].start == items[first].start;
		     end++)
			any_mangled |=
				is_mangled(items[end - 1].name) || is_mangled(items[end].name);
		for (size_t i = first; any_mangled && i < end; i++)
			TRY_ALLOC(vec_push(aliases, items[i]));
	}
	return symbols_index(table, is_better);
}

const char *aliases_choose(const symbol_table *aliases, const struct symbol *symbol)
{
	AUTO_BUFFER struct buffer best = { 0 };
	AUTO_BUFFER struct buffer next = { 0 };
	const char *chosen = NULL;

	for (size_t i = partition_point(k, aliases->count, aliases->items[k].start < symbol->start);
	     i < aliases->count && aliases->items[i].start == symbol->start; i++) {
		if (compare_kinds(&aliases->items[i], symbol) < 0)
			continue;
		next.size = 0;
		put_demangled(&next, aliases->items[i].name, true);
		if (!chosen || compare_names(buffer_text(&next), buffer_text(&best)) > 0) {
			chosen = aliases->items[i].name;
			best.size = 0;
			put_text(&best, buffer_text(&next));
		}
	}
	return chosen ?: symbol->name;
}
