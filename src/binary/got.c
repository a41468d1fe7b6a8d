#include "binary/got.h"

struct relocations {
	Elf *elf;
	Elf_Data *entries;
	Elf_Scn *symbols;
};

static struct relocations relocations_in(Elf *elf, const char *section)
{
	GElf_Shdr header = { 0 };
	Elf_Data *entries = elf_getdata(section_named(elf, section, &header), NULL);

	return (struct relocations){ elf, entries, elf_getscn(elf, header.sh_link) };
}

static struct got_slot slot_of(const struct relocations *all, const GElf_Rela *entry)
{
	size_t symbol = GELF_R_SYM(entry->r_info);

	return (struct got_slot){ section_symbol_name(all->elf, all->symbols, symbol),
				  symbol ? 0 : (uint64_t)entry->r_addend };
}

struct got_slot got_search(const struct binary *binary, uint64_t address)
{
	static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
	GElf_Rela entry;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct relocations all = relocations_in(binary->file.elf, sections[i]);

		for (int at = 0; gelf_getrela(all.entries, at, &entry); at++)
			if (entry.r_offset == address)
				return slot_of(&all, &entry);
	}
	return (struct got_slot){ 0 };
}

static struct code_range section_range(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return section_named(elf, name, &header)
		       ? (struct code_range){ header.sh_addr, header.sh_addr + header.sh_size }
		       : (struct code_range){ 0 };
}

struct sonde_error *got_load(struct got *got, const struct binary *binary)
{
	Elf *elf = binary->file.elf;
	struct code_range range = section_range(elf, ".got");
	struct relocations all = relocations_in(elf, ".rela.dyn");
	GElf_Rela entry;

	for (int i = 0; gelf_getrela(all.entries, i, &entry); i++) {
		if (entry.r_offset < range.start || entry.r_offset >= range.end)
			continue;

		struct table_slot *index = table_insert(&got->by_address, entry.r_offset);

		TRY_ALLOC(index && vec_push(&got->slots, slot_of(&all, &entry)));
		index->number = got->slots.count - 1;
	}
	return NULL;
}

void got_free(struct got *got)
{
	vec_free(&got->slots);
	table_free(&got->by_address);
}

struct got_slot got_slot_at(const struct got *got, uint64_t address)
{
	const struct table_slot *index = table_find(&got->by_address, address);

	return index ? got->slots.items[index->number] : (struct got_slot){ 0 };
}
