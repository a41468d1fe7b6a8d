#include "binary/fde.h"

#include <dwarf.h>

enum {
	ENCODING_FORMAT = 0x0f,
	ENCODING_BASE = 0x70,
};

struct entry {
	struct cursor body;
	bool is_padding, is_cie;
	uint64_t cie_offset;
};

static uint64_t offset_of(const struct frame_section *section, const struct cursor *cursor)
{
	return (uint64_t)(cursor->pos - section->bytes);
}

static struct entry entry_at(const struct frame_section *section, uint64_t offset)
{
	struct cursor cursor = cursor_over(section->bytes, section->size);

	take_bytes(&cursor, offset);

	uint32_t length = take_u32(&cursor);
	bool is_wide = length == DWARF3_LENGTH_64_BIT;
	struct cursor body = take_cursor(&cursor, is_wide ? take_u64(&cursor) : length);
	uint64_t id_at = offset_of(section, &body);
	uint64_t id = is_wide ? take_u64(&body) : take_u32(&body);

	/* .eh_frame counts back from this field to the CIE, and .debug_frame from its start. */
	if (section->is_eh_frame)
		return (struct entry){ body, !length, !body.overrun && id == 0, id_at - id };
	return (struct entry){ body, !length, id == (is_wide ? DW_CIE_ID_64 : DW_CIE_ID_32), id };
}

bool frame_entry_is_other(const struct frame_section *section, uint64_t offset)
{
	struct entry entry = entry_at(section, offset);

	return entry.is_padding || entry.is_cie;
}

uint64_t frame_entry_after(const struct frame_section *section, uint64_t offset)
{
	return (uint64_t)(entry_at(section, offset).body.end - section->bytes);
}

static uint64_t take_in_format(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_uleb128:
		return take_uleb(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)take_sleb(cursor);
	case DW_EH_PE_udata2:
		return take_u16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)take_u16(cursor);
	case DW_EH_PE_udata4:
		return take_u32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)take_u32(cursor);
	default:
		return take_u64(cursor);
	}
}

uint64_t take_encoded(struct cursor *cursor, const struct frame_section *section, uint8_t encoding)
{
	uint64_t here = section->address + offset_of(section, cursor);
	uint8_t base = encoding & ENCODING_BASE;

	cursor->overrun |= base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr;
	return take_in_format(cursor, encoding) + (base == DW_EH_PE_pcrel ? here : 0);
}

/* Each letter after the 'z' stands for some of the data. */
static bool read_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = take_u8(&data);
		else if (*letters == 'P') /* the personality routine */
			take_in_format(&data, take_u8(&data));
		else if (*letters == 'L') /* how the exception table's address is encoded */
			take_u8(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (!strchr("BG", *letters)) /* Arm's pointer keys and memory tags */
			return false;
	}
	return !data.overrun;
}

static bool read_cie(const struct frame_section *section, uint64_t offset, struct cie *cie)
{
	struct entry entry = entry_at(section, offset);
	struct cursor *body = &entry.body;
	uint8_t version = take_u8(body);
	const char *augmentation = take_string(body);

	*cie = (struct cie){ .has_augmentation_data = *augmentation == 'z' };
	if (version >= 4)
		take_u16(body); /* the sizes of addresses and segments */
	cie->code_alignment = take_uleb(body);
	cie->data_alignment = take_sleb(body);
	cie->return_column = version == 1 ? take_u8(body) : take_uleb(body);

	struct cursor data = take_cursor(body, cie->has_augmentation_data ? take_uleb(body) : 0);

	cie->instructions = *body;
	return entry.is_cie && !body->overrun &&
	       read_augmentation(augmentation + cie->has_augmentation_data, data, cie);
}

static bool read_fde(const struct frame_section *section, uint64_t offset, struct fde *fde)
{
	struct entry entry = entry_at(section, offset);
	struct cursor *body = &entry.body;

	if (entry.is_cie || body->overrun)
		return false;
	if (!read_cie(section, entry.cie_offset, &fde->cie)) {
		if (entry_at(section, entry.cie_offset).is_cie)
			report_damage(&section->label, entry.cie_offset);
		return false;
	}
	fde->section = section;
	fde->start = take_encoded(body, section, fde->cie.address_encoding);
	fde->end = fde->start + take_in_format(body, fde->cie.address_encoding);
	if (fde->cie.has_augmentation_data)
		take_bytes(body, take_uleb(body));
	fde->instructions = *body;
	return !body->overrun;
}

bool fde_read(const struct frame_section *section, uint64_t offset, struct fde *fde)
{
	if (read_fde(section, offset, fde))
		return true;
	report_damage(&section->label, offset);
	return false;
}
