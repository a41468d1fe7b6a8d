/* The DWARF sections of an ELF file. Each is inflated when some thread first asks for it. */
#pragma once

#include <pthread.h>

#include "binary/elf_file.h"

enum section_name {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_RNGLISTS,
	DEBUG_RANGES,
	DEBUG_ADDR,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_CU_INDEX,
	DEBUG_SUP,
	DEBUG_ALTLINK,
	SECTION_NAMES,
};

struct dwarf_section {
	struct contents contents;
	bool is_unpacked;
	pthread_mutex_t lock;
};

struct dwarf_sections {
	struct elf_file file;
	struct dwarf_section all[SECTION_NAMES];
	uint64_t code_start, code_end; /* the addresses that the file's instructions lie between */
};

/* They do not depend on `file` staying open. `split` asks for the sections named *.dwo. */
void dwarf_sections_open(struct dwarf_sections *sections, const struct elf_file *file, bool split);
void dwarf_sections_close(struct dwarf_sections *sections);

/* The slow half of dwarf_bytes. */
void dwarf_section_unpack(struct dwarf_section *section);

/* A section from an offset on. It is empty if the section is absent or damaged. */
static inline struct cursor dwarf_bytes(struct dwarf_sections *sections, enum section_name name,
					uint64_t offset)
{
	struct dwarf_section *section = &sections->all[name];

	if (!__atomic_load_n(&section->is_unpacked, __ATOMIC_ACQUIRE))
		dwarf_section_unpack(section);

	struct cursor bytes = contents_cursor(section->contents);

	take_bytes(&bytes, offset);
	return bytes;
}

/* For a section that has been asked for. One that is absent has no damage. */
static inline void dwarf_report_damage(const struct dwarf_sections *sections,
				       enum section_name name, uint64_t offset)
{
	report_damage(&sections->all[name].contents.label, offset);
}

/* NULL if there is no whole string there. */
const char *dwarf_string_at(struct dwarf_sections *sections, enum section_name name,
			    uint64_t offset);

/* A little-endian number of up to 8 bytes. */
static inline uint64_t take_number(struct cursor *cursor, size_t size)
{
	if (size == 4)
		return take_u32(cursor);
	if (size == 8)
		return take_u64(cursor);

	const uint8_t *bytes = take_bytes(cursor, size);
	uint64_t value = 0;

	while (bytes && size)
		value = value << 8 | bytes[--size];
	return value;
}

/* The length that starts a unit or a table. It also tells how wide the offsets in there are. */
static inline uint64_t take_initial_length(struct cursor *cursor, uint8_t *offset_size)
{
	uint32_t length = take_u32(cursor);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? take_u64(cursor) : length;
}
