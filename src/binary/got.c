#include "binary/got.h"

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
	GElf_Shdr header;
	Elf_Scn *symbols = section_named(elf, ".dynsym", &header);
	Elf_Data *relocations = elf_getdata(section_named(elf, ".rela.dyn", &header), NULL);
	GElf_Rela entry;

	for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
		if (entry.r_offset < range.start || entry.r_offset >= range.end)
			continue;

		struct table_slot *index = table_insert(&got->by_address, entry.r_offset);
		struct got_slot slot = { section_symbol_name(elf, symbols,
							     GELF_R_SYM(entry.r_info)),
					 (uint64_t)entry.r_addend };

		TRY_ALLOC(index && vec_push(&got->slots, slot));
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
