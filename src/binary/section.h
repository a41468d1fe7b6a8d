/* The contents of ELF sections, inflated if they are compressed. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/error.h"
#include "binary/damage.h"

enum packing {
	PACKING_NONE,
	PACKING_ZLIB,
	PACKING_ZSTD,
	PACKING_XZ,
};

/* All zeroes is an absent or malformed section. */
struct contents {
	const uint8_t *bytes; /* they last as long as the Elf does, or until contents_free */
	size_t size;
	uint64_t address;
	enum packing packing;
	uint64_t unpacked_size; /* as the file claims it; 0 for xz */
	void *allocation;
	struct section_label label;
};

/* Steps through the sections: start with `section` NULL. Unnamed ones get the name "". */
bool next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name);

/* The last that has bytes in the file, or NULL. ".debug_x" also finds ".zdebug_x". */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);
bool has_section(Elf *elf, const char *name);

/* NULL for index 0, or if the table has no such symbol. The table may be NULL. */
const char *section_symbol_name(Elf *elf, Elf_Scn *table, size_t index);

/* The section as the file has it, which may be packed. */
struct contents section_contents(Elf *elf, const char *name);

/* Does nothing unless they are packed. It uses no libelf, so any thread may call it. */
MUST_CHECK struct sonde_error *contents_unpack(struct contents *contents);
void contents_free(struct contents *contents);

static inline struct cursor contents_cursor(struct contents contents)
{
	return cursor_over(contents.bytes, contents.size);
}
