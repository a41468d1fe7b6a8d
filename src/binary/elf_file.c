#include "binary/elf_file.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

/* libelf keeps a copy of each part that it reads, and any number of headers can name the same. */
enum {
	NOTES_BUDGET = MiB(16),
	LEAST_COST_OF_NOTES = KiB(16),
};

struct elf_file elf_file_open(int fd, bool map_it)
{
	struct elf_file file = { fd };

	elf_version(EV_CURRENT);
	if (fd >= 0)
		file.elf = elf_begin(fd, map_it ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	if (elf_kind(file.elf) != ELF_K_ELF) {
		elf_end(TAKE(file.elf));
		close_descriptor(&file.fd);
	}
	return file;
}

struct elf_file elf_file_of_image(const void *image, size_t size)
{
	int fd = image ? memfd_create("image", MFD_CLOEXEC) : -1;

	if (fd >= 0 && !file_write(fd, image, size))
		close_descriptor(&fd);
	return elf_file_open(fd, false);
}

struct elf_file elf_file_map_again(const struct elf_file *file)
{
	struct elf_file copy =
		elf_file_open(file->elf ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1, true);

	if (copy.elf)
		copy.log = damage_log_copy(file->log);
	return copy;
}

void elf_file_close(struct elf_file *file)
{
	if (!file->elf)
		return;
	close_descriptor(&file->fd);
	elf_end(TAKE(file->elf));
	free(TAKE(file->log));
}

struct contents elf_file_section(const struct elf_file *file, const char *name)
{
	struct contents contents = section_contents(file->elf, name);

	/* Our parsers are little-endian, so all of any other file would look damaged. */
	if (contents.bytes && elf_getident(file->elf, NULL)[EI_DATA] == ELFDATA2LSB)
		contents.label = (struct section_label){ file->log, name, contents.size };
	return contents;
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);
	struct build_id id = { 0 };

	while (cursor_left(&cursor) && !id.size) {
		Elf64_Nhdr note;

		take_copy(&cursor, &note, sizeof note);

		struct cursor owner = take_cursor(&cursor, roundup((uint64_t)note.n_namesz, 4));
		const void *bytes = take_bytes(&cursor, roundup((uint64_t)note.n_descsz, 4));

		if (!cursor.overrun && note.n_type == NT_GNU_BUILD_ID &&
		    equal(take_string(&owner), "GNU")) {
			id.size = (uint8_t)MIN(note.n_descsz, BUILD_ID_MAX_SIZE);
			memcpy(id.bytes, bytes, id.size);
		}
	}
	return id;
}

static bool can_afford(size_t *budget, uint64_t size)
{
	uint64_t cost = MAX(size, LEAST_COST_OF_NOTES);

	if (cost > *budget)
		return false;
	*budget -= cost;
	return true;
}

static struct build_id build_id_in_segments(Elf *elf)
{
	size_t budget = NOTES_BUDGET;
	struct build_id id = { 0 };
	GElf_Phdr header;

	for (int i = 0; !id.size && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_NOTE || !can_afford(&budget, header.p_filesz))
			continue;

		const Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header.p_offset,
							     header.p_filesz, ELF_T_BYTE);

		if (notes)
			id = build_id_in_notes(notes->d_buf, notes->d_size);
	}
	return id;
}

/* Kernel modules and dwz's files have no segments, and those of a debug file can be stale. */
struct build_id elf_build_id(Elf *elf)
{
	struct build_id id = build_id_in_segments(elf);
	size_t budget = NOTES_BUDGET;
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; !id.size && next_section(elf, &section, &header, &name);) {
		if (header.sh_type != SHT_NOTE || !can_afford(&budget, header.sh_size))
			continue;

		const Elf_Data *notes = elf_rawdata(section, NULL);

		if (notes)
			id = build_id_in_notes(notes->d_buf, notes->d_size);
	}
	return id;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { 0 };

	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX_SIZE); i++)
		snprintf(text.digits + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
