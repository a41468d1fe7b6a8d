#include "output/mem/mem_rows.h"

#include "base/sort.h"
#include "output/memory_text.h"
#include "output/site_text.h"
#include "output/text.h"

/* Joins costs whose key is the same: a name, a detail, and then anything that tells rows apart. */
struct row_maker {
	struct mem_rows *rows;
	struct overview *overview;
	struct buffer key;
};

static void row_maker_free(struct row_maker *maker)
{
	buffer_free(&maker->key);
}

static struct sonde_error *add_to_row(struct row_maker *maker, struct access_cost cost,
				      const struct latencies *latencies)
{
	struct mem_rows *rows = maker->rows;
	uint32_t number;

	TRY(buffer_check(&maker->key));
	TRY(intern(&rows->names, maker->key.data, maker->key.size, &number));
	maker->key.size = 0;

	const char *name = interned_at(&rows->names, number);

	if (number == rows->all.count)
		TRY_ALLOC(vec_push(&rows->all, (struct mem_row){ name, name + strlen(name) + 1 }));
	access_cost_add(&rows->all.items[number].cost, cost);
	return latencies ? latencies_merge(&rows->all.items[number].latencies, latencies) : NULL;
}

static struct sonde_error *add_source(struct row_maker *maker, const struct source_cost *source,
				      enum breakdown breakdown)
{
	static const char *const operations[] = { "", "load", "store", "prefetch", "execute" };
	union perf_mem_data_src bits = { source->access.data_source };
	struct buffer *key = &maker->key;

	(breakdown == BY_LEVEL ? put_source_level : put_source_tlb)(key, bits);
	key->size -= key->size && key->data[key->size - 1] == ' ';
	put_char(key, '\0');
	put_string(key, breakdown == BY_LEVEL ? operations[source->access.operation] : "");
	return add_to_row(maker, source->cost, &source->latencies);
}

static struct sonde_error *add_sources(struct row_maker *maker, const struct event_accesses *event,
				       enum breakdown breakdown)
{
	bool is_known = false;

	vec_each(source, &event->sources)
		is_known |= breakdown == BY_LEVEL
				    ? source->access.level || source->access.operation
				    : source->access.tlb || source->access.tlb_outcome;
	vec_each(source, &event->sources)
		if (is_known && source->cost.samples)
			TRY(add_source(maker, source, breakdown));
	return NULL;
}

static struct sonde_error *add_function(struct row_maker *maker, const struct function *function,
					struct access_cost cost)
{
	struct labels *labels = &maker->overview->labels;

	put_string(&maker->key, label_of_function(labels, function).text);
	put_string(&maker->key, label_of_module(labels, function->module).text);
	put_u32(&maker->key, function->index);
	return add_to_row(maker, cost, NULL);
}

bool put_line_of_site(struct buffer *out, const struct overview *overview, const struct site *site)
{
	const struct scope *scope = site->scopes;

	if (scope->file)
		put_file_line(out, scope->file, scope->line, overview->has_full_paths);
	return scope->file;
}

static struct sonde_error *add_site(struct row_maker *maker, const struct site *site,
				    struct access_cost cost, enum breakdown breakdown)
{
	if (breakdown == BY_CODE)
		return add_function(maker, site->function, cost);
	if (!put_line_of_site(&maker->key, maker->overview, site))
		return NULL;
	put_char(&maker->key, '\0');
	put_string(&maker->key, label_of_function(&maker->overview->labels, site->function).text);
	put_string(&maker->key, site->scopes->file);
	return add_to_row(maker, cost, NULL);
}

static struct sonde_error *add_data(struct row_maker *maker, const struct function *data,
				    struct access_cost cost, enum breakdown breakdown)
{
	if (breakdown == BY_VARIABLE)
		return data->is_variable ? add_function(maker, data, cost) : NULL;
	put_printable(&maker->key, data->module->path);
	put_repeated(&maker->key, '\0', 2);
	return add_to_row(maker, cost, NULL);
}

static int compare_rows(const void *left, const void *right)
{
	const struct mem_row *a = left, *b = right;

	return compare_access_costs(a->cost, b->cost) ?:
	       strcmp(a->name, b->name)		      ?:
							strcmp(a->detail, b->detail);
}

struct sonde_error *mem_rows_make(struct mem_rows *rows, struct overview *overview,
				  const struct event_accesses *event, enum breakdown breakdown)
{
	CLEANUP(row_maker_free) struct row_maker maker = { rows, overview };
	const access_costs *costs = breakdown < BY_VARIABLE ? &event->by_site : &event->by_data;

	*rows = (struct mem_rows){ 0 };
	if (breakdown < BY_CODE)
		TRY(add_sources(&maker, event, breakdown));
	for (size_t i = 0; breakdown >= BY_CODE && i < costs->count; i++)
		if (costs->items[i].samples)
			TRY(breakdown < BY_VARIABLE ? add_site(&maker, site_at(overview, i),
							       costs->items[i], breakdown)
						    : add_data(&maker, data_at(overview, i),
							       costs->items[i], breakdown));
	vec_sort(&rows->all, compare_rows);
	return NULL;
}

void mem_rows_free(struct mem_rows *rows)
{
	vec_each(row, &rows->all)
		latencies_free(&row->latencies);
	vec_free(&rows->all);
	interner_free(&rows->names);
}

struct sonde_error *event_percentiles(const struct event_accesses *event,
				      struct percentiles *percentiles)
{
	CLEANUP(latencies_free) struct latencies all = { 0 };

	vec_each(source, &event->sources)
		TRY(latencies_merge(&all, &source->latencies));
	return latencies_percentiles(&all, percentiles);
}

static struct sonde_error *keep_distinct(id_list *ids)
{
	size_t kept = 0;

	TRY_ALLOC(vec_sort_by_key(ids));
	vec_each(id, ids)
		if (!kept || *id != ids->items[kept - 1])
			ids->items[kept++] = *id;
	ids->count = kept;
	return NULL;
}

struct sonde_error *list_touchers(const struct sharing *sharing, const struct line_use *use,
				  id_list *tids, id_list *cpus)
{
	tids->count = cpus->count = 0;
	for (size_t i = 0; i < use->count; i++) {
		const struct toucher *toucher = &sharing->touchers.items[use->touches[i].toucher];

		TRY_ALLOC(toucher->tid < 0 || vec_push(tids, (uint64_t)toucher->tid));
		TRY_ALLOC(toucher->cpu < 0 || vec_push(cpus, (uint64_t)toucher->cpu));
	}
	TRY(keep_distinct(tids));
	return keep_distinct(cpus);
}

bool lacks_data_mappings(const struct overview *overview)
{
	vec_each(event, &overview->replay->pipeline->catalog->events)
		if (event->attr.mmap_data)
			return false;
	return overview->accesses.has_addresses && !overview->accesses.has_data_mappings;
}

const char *sharing_kind_name(enum sharing_kind kind)
{
	static const char *const names[] = { "unclear", "false", "true", "mixed" };

	return names[kind];
}
