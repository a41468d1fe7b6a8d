#include "binary/binary.h"

#include <link.h>
#include <sys/auxv.h>

enum {
	MAX_SEGMENTS = 256, /* each symbol is looked for among them */
};

static bool lacks_code(Elf *elf)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; next_section(elf, &section, &header, &name);)
		if (equal(name, ".text"))
			return header.sh_type == SHT_NOBITS;
	return false;
}

/* A debug file has lost its segments' offsets. Linkers take the first that is aligned and free. */
static void restore_offset(const struct binary *binary, GElf_Phdr *header)
{
	size_t count = binary->segments.count;
	const struct segment *last = count ? &binary->segments.items[count - 1] : NULL;
	uint64_t first_free = last ? last->offset + last->size : 0;

	header->p_offset = first_free + (header->p_vaddr - first_free) % MAX(header->p_align, 1);
	header->p_filesz = header->p_memsz;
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
	binary->build_id = elf_build_id(elf);
	binary->lacks_code = lacks_code(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (binary->lacks_code)
			restore_offset(binary, &header);

		struct segment segment = { header.p_vaddr, header.p_offset, header.p_filesz,
					   header.p_flags & PF_X,
					   header.p_memsz - MIN(header.p_memsz, header.p_filesz) };

		if (header.p_type == PT_LOAD && binary->segments.count < MAX_SEGMENTS) {
			TRY_ALLOC(vec_push(&binary->segments, segment));
			binary->end = header.p_vaddr + header.p_memsz;
		} else if (header.p_type == PT_GNU_EH_FRAME) {
			binary->fde_index_segment = segment;
		} else if (header.p_type == PT_INTERP) {
			binary->is_program = true;
		}
	}
	return NULL;
}

struct sonde_error *binary_adopt(struct elf_file file, struct binary **binary)
{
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

struct sonde_error *binary_open(int fd, struct binary **binary)
{
	return binary_adopt(elf_file_open(fd, false), binary);
}

struct sonde_error *binary_open_vdso(struct binary **binary)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	/* The section headers end the image. */
	size_t size = image ? image->e_shoff + (size_t)image->e_shnum * image->e_shentsize : 0;

	return binary_adopt(elf_file_of_image(image, size), binary);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(binary->cfi.indexes); i++)
		vec_free(&binary->cfi.indexes[i].built);
	vec_free(&binary->plt.sections);
	vec_free(&binary->symbols.table);
	vec_free(&binary->symbols.aliases);
	vec_free(&binary->segments);
	buffer_free(&binary->cfi.go_frames);
	contents_free(&binary->cfi.debug_frame);
	elf_end(binary->symbols.mini_elf);
	contents_free(&binary->symbols.mini_image);
	free(binary->root);
	free(binary->path);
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

uint64_t binary_data_offset(const struct binary *binary, uint64_t address)
{
	vec_each(segment, &binary->segments)
		if (address - segment->address < segment->size + segment->zeroes)
			return address - segment->address + segment->offset;
	return 0;
}

uint64_t binary_data_address(const struct binary *binary, uint64_t offset, bool is_beyond_file)
{
	const struct segment *found = binary_segment_at_offset(binary, offset);

	if (!found || (is_beyond_file && !binary->lacks_code)) {
		found = NULL;
		vec_each(segment, &binary->segments)
			if (offset - segment->offset - segment->size < segment->zeroes)
				found = segment;
	}
	return found ? offset - found->offset + found->address : 0;
}

void binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size)
{
	memset(bytes, 0, size);
	if (binary->lacks_code)
		return;
	vec_each(segment, &binary->segments) {
		uint64_t start = MAX(address, segment->address);
		uint64_t end = MIN(address + size, segment->address + segment->size);

		if (start < end &&
		    pread(binary->file.fd, (char *)bytes + (start - address), end - start,
			  (off_t)(segment->offset + (start - segment->address))) < 0)
			return;
	}
}

struct cursor binary_bytes(const struct binary *binary, uint64_t address, uint64_t size)
{
	const struct segment *segment = binary_segment_at(binary, address);

	if (!segment || !size || binary->lacks_code)
		return cursor_over(NULL, 0);

	uint64_t skipped = address - segment->address;
	const Elf_Data *data =
		elf_getdata_rawchunk(binary->file.elf, (int64_t)(segment->offset + skipped),
				     MIN(size, segment->size - skipped), ELF_T_BYTE);

	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}
