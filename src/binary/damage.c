#include "binary/damage.h"

#include <inttypes.h>

#include "binary/section.h"

struct inspection {
	struct buffer *out;
	Elf *elf;
	uint64_t size;
};

bool starts_like_elf(int fd)
{
	char start[SELFMAG];

	return pread(fd, start, SELFMAG, 0) == SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0;
}

/* Each of these gives true, and says why, if it finds damage. */
static bool is_cut(const struct inspection *file, const char *part, const char *name,
		   uint64_t offset, uint64_t size)
{
	if (!size || (offset <= file->size && size <= file->size - offset))
		return false;
	put_format(file->out,
		   "ends at offset %#" PRIx64 ", before the end of its %s%.64s at %#" PRIx64,
		   file->size, part, name, offset + size);
	return true;
}

static bool lacks_headers(const struct inspection *file, const GElf_Ehdr *header)
{
	return is_cut(file, "program headers", "", header->e_phoff,
		      (uint64_t)header->e_phnum * header->e_phentsize) ||
	       is_cut(file, "section headers", "", header->e_shoff,
		      (uint64_t)header->e_shnum * header->e_shentsize);
}

static bool has_bad_section(const struct inspection *file, const GElf_Ehdr *file_header)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header, &name);) {
		bool is_symbols = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM;

		if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL)
			continue;
		if (is_cut(file, "section ", name, header.sh_offset, header.sh_size))
			return true;
		if ((!*name && header.sh_name && file_header->e_shstrndx) ||
		    (is_symbols && !elf_getscn(file->elf, header.sh_link))) {
			put_format(file->out, "has a damaged section header at offset %#" PRIx64,
				   file_header->e_shoff +
					   elf_ndxscn(section) * file_header->e_shentsize);
			return true;
		}
	}
	return false;
}

void put_elf_damage(struct buffer *out, Elf *elf, uint64_t file_size)
{
	const struct inspection file = { out, elf, file_size };
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		put_text(out, "has a cut or damaged ELF header at offset 0");
	else if (!lacks_headers(&file, &header))
		has_bad_section(&file, &header);
}
