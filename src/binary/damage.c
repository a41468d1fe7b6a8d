#include "binary/damage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "binary/search.h"

struct damage_log {
	struct finder *finder;
	char file_name[];
};

struct inspection {
	const struct damage_log *log;
	Elf *elf;
	uint64_t size;
};

struct damage_log *damage_log_new(struct finder *finder, const char *file_name)
{
	size_t size = strlen(file_name) + 1;
	struct damage_log *log = finder && finder->search->warn ? malloc(sizeof *log + size) : NULL;

	if (log) {
		log->finder = finder;
		memcpy(log->file_name, file_name, size);
	}
	return log;
}

struct damage_log *damage_log_copy(const struct damage_log *log)
{
	return log ? damage_log_new(log->finder, log->file_name) : NULL;
}

/* By name, as one file is opened for each module that maps it, and again for its DWARF. */
static bool is_first_report(const struct damage_log *log)
{
	struct finder *finder = log->finder;
	uint64_t key = hash_bytes(0, log->file_name, strlen(log->file_name));

	pthread_mutex_lock(&finder->lock);

	bool is_first = !table_find(&finder->damaged_files, key) &&
			table_insert(&finder->damaged_files, key);

	pthread_mutex_unlock(&finder->lock);
	return is_first;
}

/* The words follow the file's name. */
PRINTF_LIKE(2) static void report(const struct damage_log *log, const char *format, ...)
{
	AUTO_BUFFER struct buffer text = { 0 };
	char words[256];
	va_list arguments;

	if (!log || !is_first_report(log))
		return;
	va_start(arguments, format);
	vsnprintf(words, sizeof words, format, arguments);
	va_end(arguments);
	put_format(&text, "%s %s, so names, lines or callers may be missing", log->file_name,
		   words);
	log->finder->search->warn(buffer_text(&text));
}

void report_damage(const struct section_label *section, uint64_t offset)
{
	if (offset && offset >= section->size)
		report(section->log, "refers to offset %#" PRIx64 " of %s, which ends at %#" PRIx64,
		       offset, section->name, section->size);
	else
		report(section->log, "has damaged or unknown data at offset %#" PRIx64 " of %s",
		       offset, section->name);
}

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
	report(file->log, "ends at offset %#" PRIx64 ", before the end of its %s%.64s at %#" PRIx64,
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
			report(file->log, "has a damaged section header at offset %#" PRIx64,
			       file_header->e_shoff +
				       elf_ndxscn(section) * file_header->e_shentsize);
			return true;
		}
	}
	return false;
}

void report_damaged_headers(const struct damage_log *log, Elf *elf, uint64_t file_size)
{
	const struct inspection file = { log, elf, file_size };
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		report(log, "has a cut or damaged ELF header at offset 0");
	else if (!lacks_headers(&file, &header))
		has_bad_section(&file, &header);
}
