/*
 * Modules load in parallel, and DWARF's units are searched in parallel. Functions are added on one
 * thread in the order of the sites, so their indexes do not depend on the number of threads.
 */
#include "process/describe.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "binary/source.h"
#include "process/variables.h"

struct loaded_module {
	struct module *module;
	struct source *source; /* NULL if it has no DWARF, or none is wanted */
	struct table inlined;  /* functions, by the hash of the name or else the next free key */
};

/* Half of the loading of a module. */
struct load {
	uint64_t rank; /* the slowest come first */
	struct loaded_module *loaded;
	bool is_of_dwarf;
};

/* A site that DWARF may know of. */
struct query {
	struct source_unit *unit; /* the key to sort by */
	uint64_t address;
	size_t site;
};

/* A site's scopes, as one of the threads has found them. */
struct answer {
	const source_scopes *list;
	size_t first, count;
};

struct job {
	struct describer *describer;
	unsigned wants;
	struct site *const *sites;
	size_t count;

	VEC(struct loaded_module *) new_modules;
	VEC(struct load) loads;
	VEC(struct query) queries;
	VEC(size_t) unit_starts; /* in the queries */
	struct answer *answers;	 /* one for each site */
	source_scopes found[MAX_THREADS];
};

static void job_free(struct job *job)
{
	vec_free(&job->new_modules);
	vec_free(&job->loads);
	vec_free(&job->queries);
	vec_free(&job->unit_starts);
	free(job->answers);
	for (size_t i = 0; i < MAX_THREADS; i++)
		vec_free(&job->found[i]);
}

static bool wants_dwarf(const struct job *job)
{
	return job->wants & (WANT_INLINES | WANT_LINES);
}

static bool is_of_data(const struct site *site)
{
	return site->offset == DATA_OFFSET;
}

static struct loaded_module *loaded_for(const struct job *job, const struct site *site)
{
	return table_pointer(&job->describer->modules, site->module->number);
}

static struct sonde_error *note_module(struct job *job, struct module *module)
{
	struct table_slot *slot = table_insert(&job->describer->modules, module->number);
	struct loaded_module *loaded;

	TRY_ALLOC(slot);
	if (slot->pointer)
		return NULL;
	TRY_ALLOC(slot->pointer = loaded = calloc(1, sizeof *loaded));
	loaded->module = module;
	TRY_ALLOC(vec_push(&job->new_modules, loaded));
	return NULL;
}

static struct sonde_error *open_source(struct loaded_module *loaded)
{
	struct module *module = loaded->module;

	return module->binary ? source_open(module->binary, module->path, &loaded->source) : NULL;
}

static struct sonde_error *open_task(void *context, size_t index, size_t thread)
{
	const struct job *job = context;
	struct loaded_module *loaded = job->new_modules.items[index];

	(void)thread;
	if (loaded->module->kind == MODULE_KERNEL)
		return NULL;
	TRY(module_open(loaded->module));
	return open_source(loaded);
}

static struct sonde_error *load_task(void *context, size_t index, size_t thread)
{
	const struct job *job = context;
	const struct load *load = &job->loads.items[index];
	struct loaded_module *loaded = load->loaded;

	(void)thread;
	if (load->is_of_dwarf)
		return source_index(loaded->source);
	TRY(namer_load(job->describer->namer, loaded->module));
	if (loaded->module->kind != MODULE_KERNEL || !wants_dwarf(job))
		return NULL;

	/* Only now is it known whether there is a vmlinux. */
	TRY(open_source(loaded));
	return loaded->source ? source_index(loaded->source) : NULL;
}

static struct sonde_error *plan_loads(struct job *job, struct loaded_module *loaded)
{
	const struct module *module = loaded->module;
	bool is_kernel = module->kind == MODULE_KERNEL;

	if (loaded->source)
		TRY_ALLOC(vec_push(&job->loads,
				   (struct load){ ~source_size(loaded->source), loaded, true }));

	/* The names that a recording carries are mostly all that it needs. */
	if (!module->named_by_recorder || (is_kernel && wants_dwarf(job)))
		TRY_ALLOC(
			vec_push(&job->loads, (struct load){ is_kernel ? 0 : UINT64_MAX, loaded }));
	return NULL;
}

static struct sonde_error *load_modules(struct job *job)
{
	for (size_t i = 0; i < job->count; i++)
		if (!is_of_data(job->sites[i]))
			TRY(note_module(job, job->sites[i]->module));
	if (wants_dwarf(job))
		TRY(parallel_for(job->new_modules.count, usable_threads(), open_task, job));
	vec_each(loaded, &job->new_modules)
		TRY(plan_loads(job, *loaded));
	TRY_ALLOC(vec_sort_by_key(&job->loads));
	return parallel_for(job->loads.count, usable_threads(), load_task, job);
}

static struct sonde_error *add_query(struct job *job, size_t index)
{
	const struct site *site = job->sites[index];
	struct source *source = loaded_for(job, site)->source;
	struct binary *binary = site->module->binary;
	uint64_t offset = site->offset - site->is_return;
	const struct segment *segment =
		source && binary ? binary_segment_at_offset(binary, offset) : NULL;

	if (!segment)
		return NULL;

	struct query query = { .address = offset - segment->offset + segment->address,
			       .site = index };

	TRY(source_unit_at(source, binary, query.address, &query.unit));
	TRY_ALLOC(!query.unit || vec_push(&job->queries, query));
	return NULL;
}

static struct sonde_error *search_task(void *context, size_t index, size_t thread)
{
	struct job *job = context;
	source_scopes *found = &job->found[thread];

	for (size_t i = job->unit_starts.items[index]; i < job->unit_starts.items[index + 1]; i++) {
		const struct query *query = &job->queries.items[i];
		size_t first = found->count;

		TRY(source_describe(query->unit, query->address, job->wants & WANT_INLINES,
				    job->wants & WANT_LINES, found));
		job->answers[query->site] = (struct answer){ found, first, found->count - first };
	}
	return NULL;
}

static struct sonde_error *search_dwarf(struct job *job)
{
	for (size_t i = 0; i < job->count; i++)
		if (!is_of_data(job->sites[i]))
			TRY(add_query(job, i));
	TRY_ALLOC(vec_sort_by_key(&job->queries));
	for (size_t i = 0; i < job->queries.count; i++)
		if (!i || job->queries.items[i].unit != job->queries.items[i - 1].unit)
			TRY_ALLOC(vec_push(&job->unit_starts, i));
	TRY_ALLOC(vec_push(&job->unit_starts, job->queries.count));
	return parallel_for(job->unit_starts.count - 1, usable_threads(), search_task, job);
}

static struct sonde_error *find_inlined(struct namer *namer, struct loaded_module *loaded,
					const struct source_scope *scope,
					const struct function **function)
{
	const char *name = scope->inlined;
	uint64_t key = hash_bytes(scope->declaration, name, strnlen(name, MAX_SYMBOL_LENGTH));
	struct function *added;

	for (; (*function = table_pointer(&loaded->inlined, key)); key++)
		if (!strncmp((*function)->symbol, name, MAX_SYMBOL_LENGTH))
			return NULL;

	struct table_slot *slot = table_insert(&loaded->inlined, key);

	TRY_ALLOC(slot);
	TRY(namer_add_inlined(namer, loaded->module, name, &added));
	*function = slot->pointer = added;
	return NULL;
}

/* A file may have variables among its code, as older linkers put constants there. */
static struct sonde_error *prepare_for_data(struct namer *namer, const struct site *site)
{
	struct module *module = site->module;
	struct function *unknown;

	if (module->plain)
		TRY(namer_unknown(namer, module->plain, &unknown));
	if (is_of_data(site) || module->kind == MODULE_FILE)
		TRY(variables_load(namer, module->continues ?: module));
	return NULL;
}

static struct sonde_error *name_site(struct namer *namer, unsigned wants, struct site *site)
{
	if (wants & WANT_DATA)
		TRY(prepare_for_data(namer, site));
	if (!(wants & WANT_NAMES) || is_of_data(site))
		return namer_unknown(namer, site->module, &site->function);
	return namer_find_frame(namer, site->module, site->offset, site->is_return,
				&site->function);
}

static struct sonde_error *fill_site(struct job *job, size_t index, struct scope *scopes)
{
	struct namer *namer = job->describer->namer;
	struct site *site = job->sites[index];
	const struct answer *answer = &job->answers[index];

	TRY(name_site(namer, job->wants, site));
	site->scopes = scopes;
	site->scope_count = MAX(answer->count, 1);
	scopes[0] = (struct scope){ site->function };
	for (size_t i = 0; i < answer->count; i++) {
		const struct source_scope *found = &answer->list->items[answer->first + i];

		scopes[i] = (struct scope){ site->function, found->file, found->line };
		if (found->inlined)
			TRY(find_inlined(namer, loaded_for(job, site), found, &scopes[i].function));
	}
	for (size_t i = 0; job->describer->namesakes && i < site->scope_count; i++)
		TRY(namesakes_merge(job->describer->namesakes, &scopes[i].function));
	return NULL;
}

static struct sonde_error *fill_sites(struct job *job)
{
	struct describer *describer = job->describer;
	size_t total = job->count - job->queries.count;
	struct scope *scopes;

	for (size_t i = 0; i < MAX_THREADS; i++)
		total += job->found[i].count;
	TRY_ALLOC(vec_reserve(&describer->blocks, 1) && (scopes = calloc(total, sizeof *scopes)));
	describer->blocks.items[describer->blocks.count++] = scopes;
	for (size_t i = 0; i < job->count; scopes += job->sites[i++]->scope_count)
		TRY(fill_site(job, i, scopes));
	return NULL;
}

struct sonde_error *describe_sites(struct describer *describer, unsigned wants,
				   struct site *const *sites, size_t count)
{
	CLEANUP(job_free) struct job job = { describer, wants, sites, count };

	if (!count)
		return NULL;
	TRY_ALLOC(job.answers = calloc(count, sizeof *job.answers));
	if (wants & WANT_NAMES || wants_dwarf(&job))
		TRY(load_modules(&job));
	if (wants_dwarf(&job))
		TRY(search_dwarf(&job));
	return fill_sites(&job);
}

void describer_free(struct describer *describer)
{
	table_each(slot, &describer->modules) {
		struct loaded_module *loaded = slot->pointer;

		if (loaded) {
			source_free(loaded->source);
			table_free(&loaded->inlined);
		}
		free(loaded);
	}
	table_free(&describer->modules);
	vec_each(block, &describer->blocks)
		free(*block);
	vec_free(&describer->blocks);
}
