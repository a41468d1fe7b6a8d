#include "binary/source.h"

#include "binary/dwarf/dwarf_inlines.h"
#include "binary/dwarf/dwarf_lines.h"
#include "binary/dwarf/dwarf_split.h"

struct source_unit {
	struct dwarf_unit *unit;
	struct dwarf_unit split; /* its other half, if inlines.unit points here */
	struct dwarf_file *dwo;
	struct inlines inlines;
	struct lines lines;
	bool has_read_lines;
};

struct source {
	const char *path;
	struct dwarf_file *file, *package;
	bool tried_package;
	struct spans code;  /* owned by the indexes of units */
	struct table units; /* those that were hit, by index */
};

struct sonde_error *source_open(struct binary *binary, const char *path, struct source **source)
{
	struct dwarf_file *file;

	*source = NULL;
	TRY(dwarf_file_open(binary_dwarf_file(binary), false, &file));
	if (!file)
		return NULL;
	*source = malloc(sizeof **source);
	if (!*source) {
		dwarf_file_free(file);
		return error_no_memory();
	}
	**source = (struct source){ path, file };
	return dwarf_open_supplement(file, binary);
}

static void unit_free(struct source_unit *unit)
{
	if (!unit)
		return;
	inlines_free(&unit->inlines);
	lines_free(&unit->lines);
	dwarf_unit_free(&unit->split);
	dwarf_file_free(unit->dwo);
	free(unit);
}

void source_free(struct source *source)
{
	if (!source)
		return;
	table_each(slot, &source->units)
		unit_free(slot->pointer);
	table_free(&source->units);
	vec_free(&source->code.all);
	dwarf_file_free(source->package);
	dwarf_file_free(source->file);
	free(source);
}

size_t source_size(const struct source *source)
{
	const struct contents *info = &source->file->sections.all[DEBUG_INFO].contents;

	return MAX(info->size, info->unpacked_size);
}

static struct sonde_error *add_unit_code(void *context, const struct dwarf_unit *unit,
					 const struct root_attributes *root)
{
	struct source *source = context;

	return spans_add_die(&source->code, unit, &root->common, source->file->units.count - 1);
}

/* Not from .debug_aranges, which clang omits, so that it may cover any part of a program. */
struct sonde_error *source_index(struct source *source)
{
	TRY(dwarf_list_units(source->file, add_unit_code, source));
	return spans_sort(&source->code);
}

/* Where there is none, the skeleton still has the lines. */
static struct sonde_error *find_split_half(struct source *source, struct binary *binary,
					   struct source_unit *unit)
{
	if (!source->tried_package)
		TRY(dwarf_open_package(binary, source->path, &source->package));
	source->tried_package = true;
	if (!dwarf_find_split_unit(source->package, unit->unit, &unit->split)) {
		TRY(dwarf_open_dwo(binary, unit->unit, &unit->dwo));
		if (!dwarf_find_split_unit(unit->dwo, unit->unit, &unit->split))
			return NULL;
	}
	unit->inlines.unit = &unit->split;
	return NULL;
}

struct sonde_error *source_unit_at(struct source *source, struct binary *binary, uint64_t address,
				   struct source_unit **unit)
{
	const struct span *span = spans_find(&source->code, address);

	*unit = span ? table_pointer(&source->units, span->owner) : NULL;
	if (*unit || !span)
		return NULL;

	struct table_slot *slot = table_insert(&source->units, span->owner);

	TRY_ALLOC(slot && (slot->pointer = *unit = calloc(1, sizeof **unit)));
	(*unit)->unit = (*unit)->inlines.unit = &source->file->units.items[span->owner];
	return (*unit)->unit->split_id ? find_split_half(source, binary, *unit) : NULL;
}

static struct sonde_error *find_line(struct source_unit *unit, uint64_t address,
				     struct source_scope *scope)
{
	if (!unit->has_read_lines)
		TRY(lines_read(&unit->lines, unit->unit));
	unit->has_read_lines = true;

	const struct line_row *row = lines_find(&unit->lines, address);

	if (!row)
		return NULL;
	scope->line = row->line;
	return lines_path(&unit->lines, row->file, &scope->file);
}

struct sonde_error *source_describe(struct source_unit *unit, uint64_t address, bool inlines,
				    bool lines, source_scopes *scopes)
{
	const struct inlined_call *call = NULL;
	struct source_scope scope = { 0 };

	if (inlines)
		TRY(inlines_find(&unit->inlines, address, &call));
	if (lines)
		TRY(find_line(unit, address, &scope));
	for (; call; call = outer_call(call)) {
		scope.inlined = call->name;
		scope.declaration = call->declaration;
		TRY_ALLOC(vec_push(scopes, scope));
		scope = (struct source_scope){ .line = lines ? call->line : 0 };
		if (lines)
			TRY(lines_path(&unit->lines, call->file, &scope.file));
	}
	TRY_ALLOC(vec_push(scopes, scope));
	return NULL;
}
