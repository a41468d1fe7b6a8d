/*
 * Decodes DWARF's units and the entries (DIEs) in them, versions 2 to 5. It keeps only the
 * attributes that tell where code lies and where it came from.
 */
#pragma once

#include <dwarf.h>

#include "base/vec.h"
#include "binary/dwarf/dwarf_sections.h"

struct dwarf_file {
	struct dwarf_sections sections;
	struct dwarf_file *supplement; /* what dwz has moved out of it, or NULL */
	VEC(struct dwarf_unit) units;  /* by offset */
	bool units_listed;
	pthread_mutex_t lock; /* for listing them */
};

struct dwarf_encoding {
	uint16_t version;
	uint8_t address_size, offset_size;
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t start, root, end; /* offsets in .debug_info */
	struct dwarf_encoding encoding;
	uint8_t type;
	uint64_t split_id;
	uint64_t base_address;

	/* Where its parts of other sections start. */
	uint64_t abbrev_base, string_base, address_base, range_base;
	uint64_t range_shift; /* to add to the plain offset of a list of ranges */

	const struct dwarf_unit *skeleton; /* if this is the half that was split off */
	struct abbrevs *abbrevs;	   /* on first use */
};

/* An attribute as it is stored. The form is 0 if it is absent. */
struct dwarf_value {
	uint64_t form;
	union {
		uint64_t number;
		const char *string; /* for DW_FORM_string */
	};
};

/* What entries of one kind have in common. */
struct abbrev {
	uint64_t code;
	const uint8_t *specs, *specs_end; /* pairs of attribute and form */
	uint32_t tag;			  /* 0 for the entry that ends a list of children */
	int16_t size;			  /* of the attributes, or -1 if that varies */
	bool has_children;
	bool has_addresses;
};

struct die_attributes {
	struct dwarf_value name, linkage_name;
	struct dwarf_value origin; /* the entry that says the rest */
	struct dwarf_value low_pc, high_pc, ranges;
	struct dwarf_value call_file, call_line, declared_line;
};

struct root_attributes {
	struct die_attributes common;
	struct dwarf_value lines, directory, split_name, split_id, split_range_base;
	struct dwarf_value string_base, address_base, range_base;
	size_t abbrevs_read; /* in bytes, to find its own: also if that fails */
};

/* Steps through a unit's entries. Damage sets `bytes.overrun`, and next_die reports it. */
struct die_reader {
	const struct dwarf_unit *unit;
	const struct abbrevs *abbrevs;
	struct cursor bytes;
	uint64_t offset;	   /* of the current entry */
	const struct abbrev *kind; /* likewise */
};

struct dwarf_value take_dwarf_value(struct cursor *cursor, uint64_t form,
				    struct dwarf_encoding encoding);

/* NULL if the value is no string, or cannot be read. */
const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);

/* 0 if the value is no address, or cannot be read. */
uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);

/* Entry `index` of a table of numbers that starts at `base`. False if there is none. */
bool dwarf_table_entry(struct dwarf_file *file, enum section_name name, uint64_t base,
		       uint64_t index, size_t size, uint64_t *entry);

/* Reads a unit's first entry, and nothing else of it. False if that is damaged. */
bool dwarf_read_root(const struct dwarf_unit *unit, struct root_attributes *root);

void dwarf_unit_free(struct dwarf_unit *unit);

/* Makes ready to read the entries from an offset on. Threads may share the unit. */
MUST_CHECK struct sonde_error *die_reader_start(struct die_reader *reader, struct dwarf_unit *unit,
						uint64_t offset);

/* False at the end. Otherwise one of the two functions below must follow. */
bool next_die(struct die_reader *reader);
void skip_attributes(struct die_reader *reader);
void read_attributes(struct die_reader *reader, struct die_attributes *attributes);
