#include "binary/dwarf/dwarf_sections.h"

static const struct {
	const char *whole, *split;
} names[SECTION_NAMES] = {
	[DEBUG_INFO] = { ".debug_info", ".debug_info.dwo" },
	[DEBUG_ABBREV] = { ".debug_abbrev", ".debug_abbrev.dwo" },
	[DEBUG_STR] = { ".debug_str", ".debug_str.dwo" },
	[DEBUG_STR_OFFSETS] = { ".debug_str_offsets", ".debug_str_offsets.dwo" },
	[DEBUG_RNGLISTS] = { ".debug_rnglists", ".debug_rnglists.dwo" },
	[DEBUG_RANGES] = { ".debug_ranges" },
	[DEBUG_ADDR] = { ".debug_addr" },
	[DEBUG_LINE] = { ".debug_line" },
	[DEBUG_LINE_STR] = { ".debug_line_str" },
	[DEBUG_CU_INDEX] = { .split = ".debug_cu_index" },
	[DEBUG_SUP] = { ".debug_sup" },
	[DEBUG_ALTLINK] = { ".gnu_debugaltlink" },
};

static void find_code(struct dwarf_sections *sections)
{
	GElf_Shdr header;
	const char *name;

	sections->code_start = UINT64_MAX;
	for (Elf_Scn *each = NULL; next_section(sections->file.elf, &each, &header, &name);) {
		if (!(header.sh_flags & SHF_EXECINSTR) || !header.sh_addr)
			continue;
		sections->code_start = MIN(sections->code_start, header.sh_addr);
		sections->code_end = MAX(sections->code_end, header.sh_addr + header.sh_size);
	}
}

void dwarf_sections_open(struct dwarf_sections *sections, const struct elf_file *file, bool split)
{
	*sections = (struct dwarf_sections){ elf_file_map_again(file) };
	if (!sections->file.elf)
		return;
	for (size_t i = 0; i < SECTION_NAMES; i++) {
		const char *name = split ? names[i].split : names[i].whole;

		pthread_mutex_init(&sections->all[i].lock, NULL);
		if (name)
			sections->all[i].contents = elf_file_section(&sections->file, name);
	}
	find_code(sections);

	/* The mapping outlives it, and a program may have thousands of .dwo files. */
	close_descriptor(&sections->file.fd);
}

void dwarf_sections_close(struct dwarf_sections *sections)
{
	for (size_t i = 0; i < SECTION_NAMES; i++)
		contents_free(&sections->all[i].contents);
	elf_file_close(&sections->file);
}

/* A failure leaves the section absent. */
void dwarf_section_unpack(struct dwarf_section *section)
{
	pthread_mutex_lock(&section->lock);
	sonde_error_free(contents_unpack(&section->contents));
	__atomic_store_n(&section->is_unpacked, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&section->lock);
}

const char *dwarf_string_at(struct dwarf_sections *sections, enum section_name name,
			    uint64_t offset)
{
	struct cursor bytes = dwarf_bytes(sections, name, offset);
	const char *string = take_string(&bytes);

	if (!bytes.overrun)
		return string;
	dwarf_report_damage(sections, name, offset);
	return NULL;
}
