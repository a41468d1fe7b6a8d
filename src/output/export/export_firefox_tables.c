#include "output/export/export_firefox_tables.h"

#include "analysis/waiters.h"

enum {
	RESOURCE_LIBRARY = 1,
	NONE = -1, /* in a row; it is written as null, unless the column keeps it */
};

struct column {
	const char *name;
	const char *fixed; /* the value in every row; such columns come last */
	bool keeps_none;
};

/* clang-format off */
static const struct layout {
	const char *name;
	struct column columns[11];
} layouts[TABLE_KINDS] = {
	[FRAMES] = { "frameTable", {
		{ "address", .keeps_none = true }, { "category" }, { "inlineDepth" }, { "func" },
		{ "nativeSymbol" }, { "line" }, { "subcategory", "0" }, { "column", "null" },
		{ "innerWindowID", "null" }, { "implementation", "null" } } },
	[FUNCTIONS] = { "funcTable", {
		{ "name" }, { "resource", .keeps_none = true }, { "fileName" }, { "isJS", "false" },
		{ "relevantForJS", "false" }, { "lineNumber", "null" }, { "columnNumber", "null" } } },
	[SYMBOLS] = { "nativeSymbols", {
		{ "libIndex" }, { "address" }, { "name" }, { "functionSize" } } },
	[RESOURCES] = { "resourceTable", { { "lib" }, { "name" }, { "type" }, { "host", "null" } } },
};
/* clang-format on */

void firefox_tables_free(struct firefox_tables *tables)
{
	interner_free(&tables->strings);
	for (size_t i = 0; i < TABLE_KINDS; i++)
		interner_free(&tables->rows[i]);
	table_free(&tables->site_frames);
	vec_free(&tables->frames);
	trie_free(&tables->stacks);
	sonde_error_free(tables->error);
}

static uint32_t number_of(struct firefox_tables *tables, struct interner *interner, const void *key,
			  size_t size)
{
	uint32_t number = 0;

	tables->error = tables->error ?: intern(interner, key, size, &number);
	return number;
}

#define row_of(tables, kind, ...)                                            \
	number_of(tables, &(tables)->rows[kind], (int64_t[]){ __VA_ARGS__ }, \
		  sizeof((int64_t[]){ __VA_ARGS__ }))

static int64_t string_of(struct firefox_tables *tables, const char *text)
{
	if (!text)
		return NONE;
	text = label_of_text(tables->labels, text);
	return number_of(tables, &tables->strings, text, strlen(text));
}

static int64_t name_of(struct firefox_tables *tables, const struct function *function)
{
	struct label label = label_of_function(tables->labels, function);

	return number_of(tables, &tables->strings, label.text, label.size);
}

static enum category category_of(const struct module *module)
{
	if (module->kind == MODULE_FILE || module->kind == MODULE_VDSO)
		return USER;
	return module->kind == MODULE_KERNEL	  ? KERNEL
	       : module->kind == MODULE_ANONYMOUS ? JIT
						  : OTHER;
}

static enum category category_at(const struct site *site)
{
	if (!is_wait(site->function))
		return category_of(site->module);
	return state_at(site->function) == WALL_BLOCKED ? BLOCKED : PREEMPTED;
}

/* From the start of the first segment, which takes the binary to know. */
static int64_t relative_address(const struct module *module, uint64_t offset)
{
	const struct binary *binary = category_of(module) == USER ? module->binary : NULL;
	const struct segment *segment = binary ? binary_segment_at_offset(binary, offset) : NULL;

	if (!segment)
		return NONE;

	uint64_t address =
		offset - segment->offset + segment->address - binary->segments.items->address;

	return address <= INT32_MAX ? (int64_t)address : NONE;
}

static struct sonde_error *add_frames(struct firefox_tables *tables, const struct site *site)
{
	const struct module *module = site->module;
	const struct function *outer = site->function;
	int64_t resource = NONE, symbol = NONE;
	int64_t address = relative_address(module, site->offset - site->is_return);

	if (category_of(module) != OTHER) {
		int64_t library =
			number_of(tables, tables->libraries, &module, sizeof(struct module *));
		int64_t start = relative_address(module, outer->start);

		resource = row_of(tables, RESOURCES, library, string_of(tables, module->name),
				  RESOURCE_LIBRARY);
		if (has_bounds(outer) && start != NONE)
			symbol = row_of(tables, SYMBOLS, library, start, name_of(tables, outer),
					(uint32_t)(outer->end - outer->start));
	}
	for (size_t depth = 0; depth < site->scope_count; depth++) {
		const struct scope *scope = &site->scopes[site->scope_count - 1 - depth];
		int64_t name = name_of(tables, scope->function);
		int64_t function =
			row_of(tables, FUNCTIONS, name, resource, string_of(tables, scope->file));
		uint32_t frame = row_of(tables, FRAMES, address, category_at(site), (int64_t)depth,
					function, symbol, (int64_t)scope->line ?: NONE);

		TRY_ALLOC(vec_push(&tables->frames, frame));
	}
	return TAKE(tables->error);
}

struct sonde_error *firefox_tables_fill(struct firefox_tables *tables, const struct sites *sites,
					const struct trie *stacks, uint32_t *rows)
{
	TRY(trie_init(&tables->stacks));
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];
		const struct site *site = sites->all.items[node->key];
		struct table_slot *known = table_insert(&tables->site_frames, node->key);

		TRY_ALLOC(known);
		if (!known->number) {
			known->number = tables->frames.count + 1;
			TRY(add_frames(tables, site));
		}
		rows[i] = rows[node->parent];
		for (size_t depth = 0; depth < site->scope_count; depth++)
			TRY(trie_descend(&tables->stacks,
					 tables->frames.items[known->number - 1 + depth],
					 &rows[i]));
	}
	return NULL;
}

static void json_cell(struct json *json, int64_t value, bool keeps_none)
{
	if (value == NONE)
		json_literal(json, NULL, keeps_none ? "-1" : "null");
	else
		json_number(json, NULL, (uint64_t)value);
}

static void put_table(struct json *json, const struct layout *layout, const struct interner *rows)
{
	json_open(json, layout->name, '{');
	json_number(json, "length", rows->all.count);
	for (const struct column *column = layout->columns; column->name; column++) {
		json_open(json, column->name, '[');
		vec_each(row, &rows->all)
			if (column->fixed)
				json_literal(json, NULL, column->fixed);
			else
				json_cell(json, ((int64_t *)row->bytes)[column - layout->columns],
					  column->keeps_none);
		json_close(json, ']');
	}
	json_close(json, '}');
}

/* The root has no row. */
static void put_stacks(struct json *json, const struct trie *stacks)
{
	json_open(json, "stackTable", '{');
	json_number(json, "length", stacks->nodes.count - 1);
	json_open(json, "prefix", '[');
	for (size_t i = 1; i < stacks->nodes.count; i++)
		json_cell(json, (int64_t)stacks->nodes.items[i].parent - 1, false);
	json_close(json, ']');
	json_open(json, "frame", '[');
	for (size_t i = 1; i < stacks->nodes.count; i++)
		json_number(json, NULL, stacks->nodes.items[i].key);
	json_close(json, ']');
	json_close(json, '}');
}

void put_firefox_tables(struct json *json, const struct firefox_tables *tables)
{
	put_stacks(json, &tables->stacks);
	for (size_t i = 0; i < TABLE_KINDS; i++)
		put_table(json, &layouts[i], &tables->rows[i]);
	json_open(json, "stringArray", '[');
	vec_each(string, &tables->strings.all)
		json_text(json, NULL, string->bytes);
	json_close(json, ']');
}
