#include "binary/binary.h"

#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

int open_regular_file(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void elf_file_close(struct elf_file *file)
{
	if (file->elf)
		close_descriptor(&file->fd);
	elf_end(TAKE(file->elf));
}

/* Read, not mapped: a file that is overwritten while we record must not kill us with SIGBUS. */
static struct elf_file elf_file_open(int fd)
{
	elf_version(EV_CURRENT);

	struct elf_file file = { fd, fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL) };

	if (elf_kind(file.elf) != ELF_K_ELF) {
		elf_end(TAKE(file.elf));
		close_descriptor(&file.fd);
	}
	return file;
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

static struct build_id read_build_id(Elf *elf)
{
	struct build_id id = { 0 };
	GElf_Phdr header;

	for (int i = 0; !id.size && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_NOTE)
			continue;

		const Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header.p_offset,
							     header.p_filesz, ELF_T_BYTE);

		if (notes)
			id = build_id_in_notes(notes->d_buf, notes->d_size);
	}
	return id;
}

static struct sonde_error *read_headers(struct binary *binary)
{
	Elf *elf = binary->file.elf;
	GElf_Ehdr file_header;
	GElf_Phdr header;

	if (!gelf_getehdr(elf, &file_header))
		return NULL;
	binary->machine = file_header.e_machine;
	binary->entry = file_header.e_entry;
	binary->is_program = file_header.e_type == ET_EXEC;
	binary->build_id = read_build_id(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		struct segment segment = { header.p_vaddr, header.p_offset, header.p_filesz,
					   header.p_flags & PF_X };

		if (header.p_type == PT_LOAD)
			TRY_ALLOC(vec_push(&binary->segments, segment));
		else if (header.p_type == PT_GNU_EH_FRAME)
			binary->fde_index_segment = segment;
		else if (header.p_type == PT_INTERP)
			binary->is_program = true;
	}
	return NULL;
}

struct sonde_error *binary_open(int fd, struct binary **binary)
{
	struct elf_file file = elf_file_open(fd);

	*binary = NULL;
	if (!file.elf)
		return NULL;
	*binary = calloc(1, sizeof **binary);
	if (!*binary) {
		elf_file_close(&file);
		return error_no_memory();
	}
	(*binary)->file = file;

	struct sonde_error *error = read_headers(*binary);

	if (error)
		binary_free(TAKE(*binary));
	return error;
}

struct sonde_error *binary_open_vdso(struct binary **binary)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* The section headers end the image. */
	if (fd >= 0 &&
	    !file_write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize))
		close_descriptor(&fd);
	return binary_open(fd, binary);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(binary->cfi.indexes); i++)
		vec_free(&binary->cfi.indexes[i].built);
	vec_free(&binary->plt.sections);
	vec_free(&binary->symbols.table);
	vec_free(&binary->segments);
	elf_file_close(&binary->debug.file);
	elf_file_close(&binary->file);
	free(binary);
}

const struct segment *binary_segment_at_offset(const struct binary *binary, uint64_t offset)
{
	vec_each(segment, &binary->segments)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}

const struct segment *binary_segment_at(const struct binary *binary, uint64_t address)
{
	vec_each(segment, &binary->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

void binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size)
{
	memset(bytes, 0, size);
	vec_each(segment, &binary->segments) {
		uint64_t start = MAX(address, segment->address);
		uint64_t end = MIN(address + size, segment->address + segment->size);

		if (start < end &&
		    pread(binary->file.fd, (char *)bytes + (start - address), end - start,
			  (off_t)(segment->offset + (start - segment->address))) < 0)
			return;
	}
}

Elf *binary_debug_file(struct binary *binary)
{
	const struct build_id *id = &binary->build_id;
	char hex[2 * BUILD_ID_MAX_SIZE + 1], path[128];

	if (binary->debug.tried || !id->size)
		return binary->debug.file.elf;
	binary->debug.tried = true;
	for (size_t i = 0; i < id->size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
	snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
	binary->debug.file = elf_file_open(open_regular_file(path));
	return binary->debug.file.elf;
}

int binary_debug_fd(struct binary *binary)
{
	return binary_debug_file(binary) ? binary->debug.file.fd : binary->file.fd;
}

int binary_find_companion(struct binary *binary, const char *path, const struct build_id *id)
{
	(void)binary;
	(void)id;
	return open_regular_file(path);
}

Elf_Data *section_data(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	if (header->sh_type == SHT_NOBITS ||
	    (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0) ||
	    (starts_with(name, ".zdebug") && elf_compress_gnu(section, 0, 0) < 0))
		return NULL;
	return elf_getdata(section, NULL);
}
