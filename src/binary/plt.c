/*
 * Linkers lay out stubs differently, but on x86-64 each is 8 or 16 bytes long and jumps through
 * a slot of the GOT. That slot's relocation names it.
 */
#include "binary/plt.h"

enum {
	SHORT_STUB = 8,
	LONG_STUB = 16,
};

static const struct code_range *section_at(struct binary *binary, uint64_t address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while (!binary->plt.tried && next_section(binary->file.elf, &section, &header, &name)) {
		struct code_range range = { header.sh_addr, header.sh_addr + header.sh_size };

		if ((starts_with(name, ".plt") || equal(name, ".iplt")) &&
		    !vec_push(&binary->plt.sections, range))
			break;
	}
	binary->plt.tried = true;
	vec_each(range, &binary->plt.sections)
		if (address >= range->start && address < range->end)
			return range;
	return NULL;
}

bool plt_contains(struct binary *binary, uint64_t address)
{
	return section_at(binary, address);
}

static bool skip(struct cursor *code, const char *opcode, size_t operand_size)
{
	size_t size = strlen(opcode);

	return cursor_left(code) >= size && memcmp(code->pos, opcode, size) == 0 &&
	       take_bytes(code, size + operand_size);
}

/* The slot that a stub at `start` jumps through, or 0 if no stub starts there. */
static uint64_t got_slot_of(const struct binary *binary, uint64_t start)
{
	uint8_t bytes[LONG_STUB + 1];
	struct cursor code = cursor_over(bytes, sizeof bytes);

	binary_read(binary, start, bytes, sizeof bytes);
	skip(&code, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
	skip(&code, "\x41\xbb", 4);	    /* mov $index, %r11d */
	skip(&code, "\xf2", 0);		    /* bnd */
	if (!skip(&code, "\xff\x25", 0))    /* jmp *slot(%rip) */
		return 0;

	int32_t displacement = (int32_t)take_u32(&code);

	return start + (uint64_t)(code.pos - bytes) + (uint64_t)displacement;
}

static const char *symbol_name(Elf *elf, size_t table_index, size_t index)
{
	Elf_Scn *table = elf_getscn(elf, table_index);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static bool find_target(Elf *elf, const char *relocations, uint64_t slot, struct plt_stub *stub)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Rela entry;
	const char *name;

	while (next_section(elf, &section, &header, &name)) {
		Elf_Data *data = equal(name, relocations) ? elf_getdata(section, NULL) : NULL;

		for (int i = 0; gelf_getrela(data, i, &entry); i++) {
			if (entry.r_offset != slot)
				continue;
			if (GELF_R_SYM(entry.r_info))
				stub->range.name =
					symbol_name(elf, header.sh_link, GELF_R_SYM(entry.r_info));
			else
				stub->resolver = (uint64_t)entry.r_addend;
			return true;
		}
	}
	return false;
}

bool plt_stub_at(struct binary *binary, uint64_t address, struct plt_stub *stub)
{
	const struct code_range *section = section_at(binary, address);

	if (!section)
		return false;

	uint64_t start = address - (address - section->start) % LONG_STUB;
	uint64_t end = MIN(start + LONG_STUB, section->end);

	if (binary->machine == EM_X86_64 && got_slot_of(binary, start + SHORT_STUB)) {
		start += (address - start) / SHORT_STUB * SHORT_STUB;
		end = start + SHORT_STUB;
	}

	uint64_t slot = binary->machine == EM_X86_64 ? got_slot_of(binary, start) : 0;

	*stub = (struct plt_stub){ { start, end, .is_plt_stub = true } };
	if (slot && !find_target(binary->file.elf, ".rela.plt", slot, stub))
		find_target(binary->file.elf, ".rela.dyn", slot, stub);
	return true;
}
