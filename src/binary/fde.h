/* The entries of .eh_frame and .debug_frame: one FDE for each function, which share a few CIEs. */
#pragma once

#include "base/cursor.h"
#include "binary/damage.h"

struct frame_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	bool is_eh_frame;
	struct section_label label;
};

struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t address_encoding;
	bool has_augmentation_data, is_signal_frame;
	struct cursor instructions;
};

struct fde {
	const struct frame_section *section;
	struct cie cie;
	uint64_t start, end;
	struct cursor instructions;
};

/* Whether what lies at `offset` is a CIE or padding. */
bool frame_entry_is_other(const struct frame_section *section, uint64_t offset);

/* False, and reported as damage, unless a whole FDE lies at `offset`. It may cover no code. */
bool fde_read(const struct frame_section *section, uint64_t offset, struct fde *fde);

/* The offset of the entry after this one; at the end, the section's size. */
uint64_t frame_entry_after(const struct frame_section *section, uint64_t offset);

/* An address in one of the DW_EH_PE encodings. The cursor is over the section. */
uint64_t take_encoded(struct cursor *cursor, const struct frame_section *section, uint8_t encoding);
