#include "binary/dwarf/dwarf_units.h"

enum {
	MAX_REFERENCES = 8, /* from an inlined copy to its declaration; they may form a loop */
	MOST_PADDING = 16,  /* after the last unit */

	/* Units may share a table of abbreviations, but must not make the work quadratic. */
	ABBREVS_ALLOWANCE = MiB(128),
	ABBREVS_PER_BYTE = 64, /* of the units so far */
};

struct sonde_error *dwarf_file_open(const struct elf_file *elf_file, bool split,
				    struct dwarf_file **file)
{
	TRY_ALLOC(*file = calloc(1, sizeof **file));
	pthread_mutex_init(&(*file)->lock, NULL);
	dwarf_sections_open(&(*file)->sections, elf_file, split);

	/* A supplement may hold nothing but strings. */
	if (!(*file)->sections.all[DEBUG_INFO].contents.size &&
	    !(*file)->sections.all[DEBUG_STR].contents.size)
		dwarf_file_free(TAKE(*file));
	return NULL;
}

void dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	vec_each(unit, &file->units)
		dwarf_unit_free(unit);
	vec_free(&file->units);
	dwarf_file_free(file->supplement);
	dwarf_sections_close(&file->sections);
	free(file);
}

bool dwarf_unit_at(struct dwarf_file *file, uint64_t offset, struct dwarf_unit *unit)
{
	struct cursor header = dwarf_bytes(&file->sections, DEBUG_INFO, offset);
	uint64_t section_end = offset + cursor_left(&header);
	struct dwarf_encoding *encoding = &unit->encoding;

	*unit = (struct dwarf_unit){ file, offset, .type = DW_UT_compile };

	uint64_t length = take_initial_length(&header, &encoding->offset_size);

	unit->end = section_end - cursor_left(&header) + length;
	encoding->version = take_u16(&header);
	if (encoding->version >= 5) {
		unit->type = take_u8(&header);
		encoding->address_size = take_u8(&header);
	}
	unit->abbrev_base = take_number(&header, encoding->offset_size);
	if (encoding->version < 5)
		encoding->address_size = take_u8(&header);
	if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
		unit->split_id = take_u64(&header);
	unit->root = section_end - cursor_left(&header);
	if (!header.overrun && unit->root <= unit->end && unit->end <= section_end &&
	    encoding->version >= 2 && encoding->version <= 5 &&
	    (encoding->address_size == 4 || encoding->address_size == 8))
		return true;
	if (!offset || section_end - offset > MOST_PADDING)
		dwarf_report_damage(&file->sections, DEBUG_INFO, offset);
	return false;
}

static struct sonde_error *list_units(struct dwarf_file *file, unit_visitor *visit, void *context)
{
	struct dwarf_unit unit;
	struct root_attributes root;
	uint64_t work = 0;

	for (uint64_t offset = 0; dwarf_unit_at(file, offset, &unit); offset = unit.end) {
		if (work > ABBREVS_ALLOWANCE + ABBREVS_PER_BYTE * offset) {
			dwarf_report_damage(&file->sections, DEBUG_INFO, offset);
			break;
		}
		if (unit.type == DW_UT_type)
			continue;

		bool has_root = dwarf_read_root(&unit, &root);

		work += root.abbrevs_read;
		if (!has_root)
			continue;
		unit.string_base = root.string_base.number;
		unit.address_base = root.address_base.number;
		unit.range_base = root.range_base.number;
		unit.base_address = dwarf_address(&unit, root.common.low_pc);
		if (root.split_id.form)
			unit.split_id = root.split_id.number;
		TRY_ALLOC(vec_push(&file->units, unit));
		if (visit)
			TRY(visit(context, &unit, &root));
	}
	return NULL;
}

struct sonde_error *dwarf_list_units(struct dwarf_file *file, unit_visitor *visit, void *context)
{
	if (__atomic_load_n(&file->units_listed, __ATOMIC_ACQUIRE))
		return NULL;
	pthread_mutex_lock(&file->lock);

	struct sonde_error *error = file->units_listed ? NULL : list_units(file, visit, context);

	__atomic_store_n(&file->units_listed, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&file->lock);
	return error;
}

/* Moves `unit` to the one that a reference leads to, or to NULL. */
static struct sonde_error *follow(struct dwarf_unit **unit, struct dwarf_value reference,
				  uint64_t *offset)
{
	struct dwarf_file *file = NULL;

	*offset = reference.number;
	switch (reference.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		*offset += (*unit)->start;
		return NULL;
	case DW_FORM_ref_addr:
		/* In a package, offsets still count from where each .dwo file's section began. */
		file = (*unit)->skeleton ? NULL : (*unit)->file;
		break;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		file = (*unit)->file->supplement;
		break;
	}
	*unit = NULL;
	if (!file)
		return NULL;
	TRY(dwarf_list_units(file, NULL, NULL));

	size_t at = partition_point(i, file->units.count, file->units.items[i].end <= *offset);

	if (at < file->units.count)
		*unit = &file->units.items[at];
	return NULL;
}

/* The attributes are all absent unless there is a function at the offset. */
static struct sonde_error *read_function(struct dwarf_unit *unit, uint64_t offset,
					 struct die_attributes *attributes)
{
	struct die_reader reader;

	*attributes = (struct die_attributes){ 0 };
	TRY(die_reader_start(&reader, unit, offset));
	if (!next_die(&reader) || reader.kind->tag != DW_TAG_subprogram)
		return NULL;
	read_attributes(&reader, attributes);
	if (reader.bytes.overrun) {
		*attributes = (struct die_attributes){ 0 };
		dwarf_report_damage(&unit->file->sections, DEBUG_INFO, offset);
	}
	return NULL;
}

struct sonde_error *dwarf_function_name(struct dwarf_unit *unit, struct dwarf_value reference,
					const char **name, uint64_t *declaration)
{
	uint64_t line = 0;

	*name = NULL;
	for (size_t i = 0; i < MAX_REFERENCES; i++) {
		struct die_attributes function;
		uint64_t offset;

		TRY(follow(&unit, reference, &offset));
		if (!unit)
			break;
		TRY(read_function(unit, offset, &function));

		const char *linkage_name = dwarf_string(unit, function.linkage_name);

		*name = linkage_name ?: *name ?: dwarf_string(unit, function.name);
		line = line ?: function.declared_line.number;
		*declaration = linkage_name ? 0 : line ?: offset;
		if (linkage_name)
			break;
		reference = function.origin;
	}
	return NULL;
}
