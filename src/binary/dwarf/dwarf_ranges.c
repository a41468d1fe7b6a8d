#include "binary/dwarf/dwarf_ranges.h"

#include "base/sort.h"

struct range_list {
	const struct dwarf_unit *unit;
	struct cursor bytes;
	uint64_t base;
	bool base_is_discarded;
};

bool is_kept_code(const struct dwarf_unit *unit, uint64_t address)
{
	const struct dwarf_sections *sections = &(unit->skeleton ?: unit)->file->sections;

	return address >= sections->code_start && address < sections->code_end;
}

struct sonde_error *spans_add(struct spans *spans, const struct dwarf_unit *unit, uint64_t start,
			      uint64_t end, uint64_t owner)
{
	if (start < end && is_kept_code(unit, start))
		TRY_ALLOC(vec_push(&spans->all, (struct span){ start, end, .owner = owner }));
	return NULL;
}

static uint64_t take_address(struct range_list *list, uint64_t form)
{
	return dwarf_address(list->unit,
			     take_dwarf_value(&list->bytes, form, list->unit->encoding));
}

/* An entry of .debug_ranges. False at the end. */
static bool take_old_range(struct range_list *list, struct span *range)
{
	uint64_t start = take_number(&list->bytes, list->unit->encoding.address_size);
	uint64_t end = take_number(&list->bytes, list->unit->encoding.address_size);

	if (start == (list->unit->encoding.address_size == 4 ? UINT32_MAX : UINT64_MAX)) {
		list->base = end;
		list->base_is_discarded = end && !is_kept_code(list->unit, end);
	} else if (!list->base_is_discarded) {
		*range = (struct span){ list->base + start, list->base + end };
	}
	return start || end;
}

/* An entry of .debug_rnglists. False at the end. */
static bool take_range(struct range_list *list, struct span *range)
{
	uint8_t kind = take_u8(&list->bytes);
	uint64_t form = kind < DW_RLE_offset_pair ? DW_FORM_addrx : DW_FORM_addr;

	switch (kind) {
	case DW_RLE_base_addressx:
	case DW_RLE_base_address:
		list->base = take_address(list, form);
		list->base_is_discarded = !is_kept_code(list->unit, list->base);
		return true;
	case DW_RLE_startx_endx:
	case DW_RLE_start_end:
		range->start = take_address(list, form);
		range->end = take_address(list, form);
		return true;
	case DW_RLE_startx_length:
	case DW_RLE_start_length:
		range->start = take_address(list, form);
		range->end = range->start + take_uleb(&list->bytes);
		return true;
	case DW_RLE_offset_pair:
		range->start = list->base + take_uleb(&list->bytes);
		range->end = list->base + take_uleb(&list->bytes);
		if (list->base_is_discarded)
			range->end = 0;
		return true;
	default:
		list->bytes.overrun |= kind != DW_RLE_end_of_list;
		return false;
	}
}

static bool next_range(struct range_list *list, struct span *range)
{
	*range = (struct span){ 0 };
	return (list->unit->encoding.version < 5 ? take_old_range : take_range)(list, range) &&
	       !list->bytes.overrun;
}

static uint64_t list_offset(const struct dwarf_unit *unit, struct dwarf_value value)
{
	if (value.form != DW_FORM_rnglistx)
		return value.number + unit->range_shift;
	if (!dwarf_table_entry(unit->file, DEBUG_RNGLISTS, unit->range_base, value.number,
			       unit->encoding.offset_size, &value.number))
		return UINT64_MAX;
	return value.number + unit->range_base;
}

struct sonde_error *spans_add_die(struct spans *spans, const struct dwarf_unit *unit,
				  const struct die_attributes *die, uint64_t owner)
{
	if (!die->ranges.form) {
		uint64_t start = dwarf_address(unit, die->low_pc);
		uint64_t end = dwarf_address(unit, die->high_pc) ?: start + die->high_pc.number;

		return spans_add(spans, unit, start, end, owner);
	}

	bool is_old = unit->encoding.version < 5;
	struct dwarf_sections *sections = &(is_old ? unit->skeleton ?: unit : unit)->file->sections;
	enum section_name name = is_old ? DEBUG_RANGES : DEBUG_RNGLISTS;
	struct range_list list = { unit, dwarf_bytes(sections, name, 0), unit->base_address };
	uint64_t offset = list_offset(unit, die->ranges);

	/* Nested entries may share a list, but crafted ones must not make the work quadratic. */
	uint64_t limit = 4 * cursor_left(&list.bytes);

	take_bytes(&list.bytes, offset);
	for (struct span range; spans->ranges_read < limit && next_range(&list, &range);
	     spans->ranges_read++)
		TRY(spans_add(spans, unit, range.start, range.end, owner));
	if (list.bytes.overrun)
		dwarf_report_damage(sections, name, offset);
	return NULL;
}

struct sonde_error *spans_sort(struct spans *spans)
{
	uint64_t reach = 0;

	TRY_ALLOC(vec_sort_by_key(&spans->all));
	vec_each(span, &spans->all)
		span->reach = reach = MAX(reach, span->end);
	return NULL;
}

const struct span *spans_next(const struct spans *spans, uint64_t address, const struct span *after)
{
	const struct span *all = spans->all.items;
	size_t at = after ? (size_t)(after - all)
			  : partition_point(i, spans->all.count, all[i].start <= address);

	while (at && all[--at].reach > address)
		if (all[at].end > address)
			return &all[at];
	return NULL;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	const struct span *found = spans_next(spans, address, NULL);

	for (const struct span *span = found;
	     span && span > spans->all.items && span[-1].start == span->start; span--)
		if (span[-1].end > address)
			found = span - 1;
	return found;
}
