#include "binary/dwarf/dwarf_die.h"

#include "base/sort.h"

/* Far beyond what compilers write. They bound the work that a few crafted bytes can cause. */
enum {
	MAX_ATTRIBUTES = 128,
	MAX_ABBREV_BYTES = KiB(256),
};

enum {
	VARIES = -1,
};

struct abbrevs {
	VEC(struct abbrev) all; /* by code */
};

static inline int form_size(uint64_t form, struct dwarf_encoding encoding)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding.address_size;
	case DW_FORM_ref_addr:
		return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding.offset_size;
	default:
		return VARIES;
	}
}

static struct dwarf_value take_varying_value(struct cursor *cursor, uint64_t form)
{
	struct dwarf_value value = { form };

	switch (form) {
	case DW_FORM_string:
		value.string = take_string(cursor);
		break;
	case DW_FORM_sdata:
		value.number = (uint64_t)take_sleb(cursor);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = take_uleb(cursor);
		break;
	case DW_FORM_exprloc:
	case DW_FORM_block:
		take_bytes(cursor, take_uleb(cursor));
		break;
	case DW_FORM_block1:
		take_bytes(cursor, take_u8(cursor));
		break;
	case DW_FORM_block2:
		take_bytes(cursor, take_u16(cursor));
		break;
	case DW_FORM_block4:
		take_bytes(cursor, take_u32(cursor));
		break;
	default:
		take_bytes(cursor, UINT64_MAX); /* nothing after an unknown form can be found */
	}
	return value;
}

struct dwarf_value take_dwarf_value(struct cursor *cursor, uint64_t form,
				    struct dwarf_encoding encoding)
{
	if (form == DW_FORM_indirect)
		form = take_uleb(cursor);

	int size = form_size(form, encoding);

	if (size == VARIES)
		return take_varying_value(cursor, form);
	return (struct dwarf_value){ form, .number = take_number(cursor, (size_t)size) };
}

bool dwarf_table_entry(struct dwarf_file *file, enum section_name name, uint64_t base,
		       uint64_t index, size_t size, uint64_t *entry)
{
	struct cursor bytes = dwarf_bytes(&file->sections, name, base + index * size);

	*entry = take_number(&bytes, size);
	if (bytes.overrun)
		dwarf_report_damage(&file->sections, name, base + index * size);
	return !bytes.overrun;
}

const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
	struct dwarf_file *file = unit->file;

	switch (value.form) {
	case DW_FORM_string:
		return value.string;
	case DW_FORM_line_strp:
		return dwarf_string_at(&file->sections, DEBUG_LINE_STR, value.number);
	case DW_FORM_strp:
		break;
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		file = file->supplement;
		break;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		if (!dwarf_table_entry(file, DEBUG_STR_OFFSETS, unit->string_base, value.number,
				       unit->encoding.offset_size, &value.number))
			return NULL;
		break;
	default:
		return NULL;
	}
	return file ? dwarf_string_at(&file->sections, DEBUG_STR, value.number) : NULL;
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
	unit = unit->skeleton ?: unit;
	switch (value.form) {
	case DW_FORM_addr:
		return value.number;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		dwarf_table_entry(unit->file, DEBUG_ADDR, unit->address_base, value.number,
				  unit->encoding.address_size, &value.number);
		return value.number;
	default:
		return 0;
	}
}

/* How one attribute is stored. */
struct spec {
	uint64_t attribute, form, constant;
};

/* Nearly all of these numbers fit in a byte, and reading them is most of the work. */
static inline uint64_t take_small_uleb(struct cursor *cursor)
{
	return cursor->pos < cursor->end && *cursor->pos < 0x80 ? *cursor->pos++
								: take_uleb(cursor);
}

/* False at the end of the list. */
static inline bool take_spec(struct cursor *specs, struct spec *spec)
{
	spec->attribute = take_small_uleb(specs);
	spec->form = take_small_uleb(specs);
	spec->constant = spec->form == DW_FORM_implicit_const ? (uint64_t)take_sleb(specs) : 0;
	return spec->form;
}

/* False at the end of the table, or if the entry is damaged. */
static inline bool take_abbrev(const struct dwarf_unit *unit, struct cursor *table,
			       struct abbrev *abbrev)
{
	const struct dwarf_sections *sections = &unit->file->sections;
	const uint8_t *start = table->pos;
	size_t count = 0;

	*abbrev = (struct abbrev){ .code = take_small_uleb(table) };
	if (!abbrev->code)
		return false;
	abbrev->tag = (uint32_t)take_small_uleb(table);
	abbrev->has_children = take_u8(table);
	abbrev->specs = table->pos;
	for (struct spec spec; take_spec(table, &spec);)
		count++;
	abbrev->specs_end = table->pos;
	if (!table->overrun && abbrev->tag && count <= MAX_ATTRIBUTES)
		return true;
	dwarf_report_damage(sections, DEBUG_ABBREV,
			    (uint64_t)(start - sections->all[DEBUG_ABBREV].contents.bytes));
	return false;
}

static struct cursor abbrev_table(const struct dwarf_unit *unit)
{
	struct cursor rest = dwarf_bytes(&unit->file->sections, DEBUG_ABBREV, unit->abbrev_base);

	return take_cursor(&rest, MIN(cursor_left(&rest), MAX_ABBREV_BYTES));
}

static struct cursor specs_of(const struct abbrev *abbrev)
{
	return (struct cursor){ abbrev->specs, abbrev->specs_end };
}

static void summarize(const struct dwarf_unit *unit, struct abbrev *abbrev)
{
	struct cursor specs = specs_of(abbrev);

	for (struct spec spec; take_spec(&specs, &spec);) {
		int size = form_size(spec.form, unit->encoding);

		abbrev->size =
			(int16_t)(MIN(size, abbrev->size) < 0 ? VARIES : abbrev->size + size);
		abbrev->has_addresses |=
			spec.attribute == DW_AT_low_pc || spec.attribute == DW_AT_ranges;
	}
}

static bool read_abbrevs(const struct dwarf_unit *unit, struct abbrevs *abbrevs)
{
	struct cursor table = abbrev_table(unit);

	for (struct abbrev abbrev; take_abbrev(unit, &table, &abbrev);) {
		summarize(unit, &abbrev);
		if (!vec_push(&abbrevs->all, abbrev))
			return false;
	}
	return vec_sort_by_key(&abbrevs->all);
}

static void abbrevs_free(struct abbrevs *abbrevs)
{
	if (abbrevs)
		vec_free(&abbrevs->all);
	free(abbrevs);
}

void dwarf_unit_free(struct dwarf_unit *unit)
{
	abbrevs_free(TAKE(unit->abbrevs));
}

/* NULL if memory ran out. Of threads that race to read them, the first to finish wins. */
static const struct abbrevs *abbrevs_of(struct dwarf_unit *unit)
{
	struct abbrevs *known = __atomic_load_n(&unit->abbrevs, __ATOMIC_ACQUIRE);

	if (known)
		return known;

	struct abbrevs *ours = calloc(1, sizeof *ours);

	if (ours && read_abbrevs(unit, ours) &&
	    __atomic_compare_exchange_n(&unit->abbrevs, &known, ours, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return ours;
	abbrevs_free(ours);
	return known;
}

static const struct abbrev *find_abbrev(const struct abbrevs *abbrevs, uint64_t code)
{
	const struct abbrev *all = abbrevs->all.items;
	size_t count = abbrevs->all.count;

	if (code - 1 < count && all[code - 1].code == code)
		return &all[code - 1];

	size_t at = partition_point(i, count, all[i].code < code);

	return at < count && all[at].code == code ? &all[at] : NULL;
}

static struct cursor entries_from(const struct dwarf_unit *unit, uint64_t offset)
{
	struct cursor rest = dwarf_bytes(&unit->file->sections, DEBUG_INFO, offset);

	return take_cursor(&rest, offset >= unit->root ? unit->end - offset : UINT64_MAX);
}

struct sonde_error *die_reader_start(struct die_reader *reader, struct dwarf_unit *unit,
				     uint64_t offset)
{
	*reader = (struct die_reader){ unit, abbrevs_of(unit), entries_from(unit, offset), offset };
	TRY_ALLOC(reader->abbrevs);
	return NULL;
}

static bool stop_reading(const struct die_reader *reader)
{
	if (reader->bytes.overrun)
		dwarf_report_damage(&reader->unit->file->sections, DEBUG_INFO, reader->offset);
	return false;
}

bool next_die(struct die_reader *reader)
{
	static const struct abbrev end_of_children;

	if (!cursor_left(&reader->bytes))
		return stop_reading(reader);
	reader->offset = reader->unit->end - cursor_left(&reader->bytes);

	uint64_t code = take_small_uleb(&reader->bytes);

	reader->kind = code ? find_abbrev(reader->abbrevs, code) : &end_of_children;
	reader->bytes.overrun |= !reader->kind;
	return reader->kind || stop_reading(reader);
}

void skip_attributes(struct die_reader *reader)
{
	if (reader->kind->size != VARIES) {
		take_bytes(&reader->bytes, (size_t)reader->kind->size);
		return;
	}

	struct cursor specs = specs_of(reader->kind);

	for (struct spec spec; take_spec(&specs, &spec);) {
		int size = form_size(spec.form, reader->unit->encoding);

		if (size == VARIES)
			take_dwarf_value(&reader->bytes, spec.form, reader->unit->encoding);
		else
			take_bytes(&reader->bytes, (size_t)size);
	}
}

static struct dwarf_value *place_in_die(struct die_attributes *die, uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_name:
		return &die->name;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return &die->linkage_name;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		return &die->origin;
	case DW_AT_low_pc:
		return &die->low_pc;
	case DW_AT_high_pc:
		return &die->high_pc;
	case DW_AT_ranges:
		return &die->ranges;
	case DW_AT_call_file:
		return &die->call_file;
	case DW_AT_call_line:
		return &die->call_line;
	case DW_AT_decl_line:
		return &die->declared_line;
	default:
		return NULL;
	}
}

static struct dwarf_value *place_in_root(struct root_attributes *root, uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_stmt_list:
		return &root->lines;
	case DW_AT_comp_dir:
		return &root->directory;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return &root->split_name;
	case DW_AT_GNU_dwo_id:
		return &root->split_id;
	case DW_AT_GNU_ranges_base:
		return &root->split_range_base;
	case DW_AT_str_offsets_base:
		return &root->string_base;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return &root->address_base;
	case DW_AT_rnglists_base:
		return &root->range_base;
	default:
		return place_in_die(&root->common, attribute);
	}
}

/* Drops the value if `place` is NULL. */
static void take_attribute(struct die_reader *reader, struct spec spec, struct dwarf_value *place)
{
	struct dwarf_value value =
		take_dwarf_value(&reader->bytes, spec.form, reader->unit->encoding);

	if (spec.form == DW_FORM_implicit_const)
		value.number = spec.constant;
	if (place)
		*place = value;
}

void read_attributes(struct die_reader *reader, struct die_attributes *attributes)
{
	struct cursor specs = specs_of(reader->kind);

	*attributes = (struct die_attributes){ 0 };
	for (struct spec spec; take_spec(&specs, &spec);)
		take_attribute(reader, spec, place_in_die(attributes, spec.attribute));
}

bool dwarf_read_root(const struct dwarf_unit *unit, struct root_attributes *root)
{
	struct die_reader reader = { unit, .bytes = entries_from(unit, unit->root), unit->root };
	uint64_t code = take_uleb(&reader.bytes);
	struct cursor table = abbrev_table(unit);
	size_t table_size = cursor_left(&table);
	struct abbrev abbrev;

	*root = (struct root_attributes){ 0 };
	if (!code && cursor_left(&reader.bytes) < sizeof code) /* an empty unit */
		return false;
	do {
		reader.bytes.overrun |= !take_abbrev(unit, &table, &abbrev);
		root->abbrevs_read = table_size - cursor_left(&table);
		if (reader.bytes.overrun)
			return stop_reading(&reader);
	} while (abbrev.code != code);

	struct cursor specs = specs_of(&abbrev);

	for (struct spec spec; take_spec(&specs, &spec);)
		take_attribute(&reader, spec, place_in_root(root, spec.attribute));
	return !reader.bytes.overrun || stop_reading(&reader);
}
