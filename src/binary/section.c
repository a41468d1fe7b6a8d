#include "binary/section.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/buffer.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	MAX_RATIO = 1032,  /* deflate's own limit, to which we hold the others too */
	XZ_MEMORY = MiB(128),
	MAX_XZ_SIZE = MiB(256),
	XZ_STEP = KiB(256),
};

bool next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name)
{
	size_t names;

	*section = elf_nextscn(elf, *section);
	if (!*section || !gelf_getshdr(*section, header) || elf_getshdrstrndx(elf, &names))
		return false;
	*name = elf_strptr(elf, names, header->sh_name) ?: "";
	return true;
}

/* The last of that name: in a .dwo, gcc puts a section for each type before that of the code. */
static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header, const char **name)
{
	Elf_Scn *found = NULL;
	GElf_Shdr its_header;
	const char *its_name;

	for (Elf_Scn *section = NULL; next_section(elf, &section, &its_header, &its_name);) {
		if (its_header.sh_type != SHT_NOBITS &&
		    (equal(its_name, wanted) ||
		     (starts_with(its_name, ".zdebug") && equal(its_name + 2, wanted + 1)))) {
			found = section;
			*header = its_header;
			*name = its_name;
		}
	}
	return found;
}

Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	return find_section(elf, name, header, &name);
}

bool has_section(Elf *elf, const char *name)
{
	return section_named(elf, name, &(GElf_Shdr){ 0 });
}

const char *section_symbol_name(Elf *elf, Elf_Scn *table, size_t index)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!index || !gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void take_compression_header(struct cursor *bytes, bool is_64_bit, struct contents *contents)
{
	uint32_t type = take_u32(bytes);

	take_bytes(bytes, is_64_bit ? 4 : 0);
	contents->unpacked_size = is_64_bit ? take_u64(bytes) : take_u32(bytes);
	take_bytes(bytes, is_64_bit ? 8 : 4);
	contents->packing = type == COMPRESS_ZSTD ? PACKING_ZSTD : PACKING_ZLIB;
}

struct contents section_contents(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(elf, name, &header, &name);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return (struct contents){ 0 };

	struct cursor bytes = cursor_over(data->d_buf, data->d_size);
	struct contents contents = { .address = header.sh_addr };

	if (header.sh_flags & SHF_COMPRESSED) {
		take_compression_header(&bytes, gelf_getclass(elf) == ELFCLASS64, &contents);
	} else if (starts_with(name, ".zdebug")) {
		take_bytes(&bytes, strlen("ZLIB"));
		contents.unpacked_size = be64toh(take_u64(&bytes));
		contents.packing = PACKING_ZLIB;
	} else if (equal(name, ".gnu_debugdata")) {
		contents.packing = PACKING_XZ;
	}
	contents.bytes = bytes.pos;
	contents.size = cursor_left(&bytes);
	return contents;
}

/* Each of these leaves `out` empty if the bytes are damaged. */
static struct sonde_error *unpack_zlib(const struct contents *in, struct contents *out)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	TRY_ALLOC(inflater);
	if (libdeflate_zlib_decompress(inflater, in->bytes, in->size, out->allocation,
				       in->unpacked_size, NULL) == LIBDEFLATE_SUCCESS)
		out->size = in->unpacked_size;
	libdeflate_free_decompressor(inflater);
	return NULL;
}

static void unpack_zstd(const struct contents *in, struct contents *out)
{
	if (ZSTD_decompress(out->allocation, in->unpacked_size, in->bytes, in->size) ==
	    in->unpacked_size)
		out->size = in->unpacked_size;
}

static struct sonde_error *unpack_xz(const struct contents *in, struct contents *out)
{
	CLEANUP(lzma_end) lzma_stream stream = { .next_in = in->bytes, .avail_in = in->size };
	AUTO_BUFFER struct buffer whole = { 0 };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY, 0);

	while (status == LZMA_OK && whole.size / MAX_RATIO <= in->size &&
	       whole.size < MAX_XZ_SIZE - XZ_STEP) {
		TRY_ALLOC(stream.next_out = (uint8_t *)buffer_room(&whole, XZ_STEP));
		stream.avail_out = XZ_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		whole.size = stream.total_out;
	}
	out->size = status == LZMA_STREAM_END ? whole.size : 0;
	out->allocation = TAKE(whole.data);
	return NULL;
}

static struct sonde_error *unpack(const struct contents *in, struct contents *out)
{
	if (in->packing == PACKING_XZ)
		return unpack_xz(in, out);
	if (!in->unpacked_size || in->unpacked_size / MAX_RATIO > in->size)
		return NULL;
	out->allocation = malloc(in->unpacked_size);
	if (!out->allocation) /* the size is only the file's claim */
		return NULL;
	if (in->packing == PACKING_ZLIB)
		return unpack_zlib(in, out);
	unpack_zstd(in, out);
	return NULL;
}

struct sonde_error *contents_unpack(struct contents *contents)
{
	if (contents->packing == PACKING_NONE)
		return NULL;

	struct contents packed = *contents;

	*contents = (struct contents){ .address = packed.address, .label = packed.label };

	struct sonde_error *error = unpack(&packed, contents);
	bool is_empty = packed.packing != PACKING_XZ && packed.size && !packed.unpacked_size;

	contents->bytes = contents->allocation;
	contents->label.size = contents->size;
	if (!contents->size && !is_empty && !error)
		report_damage(&packed.label, 0);
	if (!contents->size)
		contents_free(contents);
	return error;
}

void contents_free(struct contents *contents)
{
	free(contents->allocation);
	*contents = (struct contents){ 0 };
}
