#include "binary/cfi.h"

#include <dwarf.h>

/* Both are relative to the start of .eh_frame_hdr. */
struct fde_entry {
	int32_t function, fde;
};

struct fde_index_header {
	uint8_t version, pointer_encoding, count_encoding, entry_encoding;
	int32_t eh_frame;
	uint32_t count;
};

static Dwarf_CFI *eh_frame(struct binary *binary)
{
	if (!binary->eh_frame.tried)
		binary->eh_frame.cfi = dwarf_getcfi_elf(binary->file.elf);
	binary->eh_frame.tried = true;
	return binary->eh_frame.cfi;
}

/*
 * libdw loads every debug section that it sees, which can be gigabytes. So it gets a handle of
 * its own, in which the others are marked as empty.
 */
static Elf *open_for_debug_frame(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Elf_Scn *section = NULL;
	bool found = false;
	GElf_Shdr header;
	const char *name;

	while (next_section(elf, &section, &header, &name)) {
		if (equal(name, ".debug_frame") || equal(name, ".zdebug_frame")) {
			found = header.sh_type != SHT_NOBITS;
		} else if (strstr(name, "debug")) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	if (!found)
		elf_end(TAKE(elf));
	return elf;
}

static Dwarf_CFI *debug_frame(struct binary *binary)
{
	if (!binary->debug_frame.tried) {
		Elf *elf = open_for_debug_frame(binary->file.fd);

		if (!elf && binary_debug_file(binary))
			elf = open_for_debug_frame(binary->debug.file.fd);
		binary->debug_frame.tried = true;
		binary->debug_frame.elf = elf;
		binary->debug_frame.dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	}
	return dwarf_getcfi(binary->debug_frame.dwarf);
}

Dwarf_Frame *cfi_row_at(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *row;

	if (dwarf_cfi_addrframe(eh_frame(binary), address, &row) == 0 ||
	    dwarf_cfi_addrframe(debug_frame(binary), address, &row) == 0)
		return row;
	return NULL;
}

/* Every linker writes the index in this one encoding. */
static void load_fde_index(struct binary *binary)
{
	const struct segment *segment = &binary->fde_index_segment;
	const Elf_Data *data = elf_getdata_rawchunk(binary->file.elf, (int64_t)segment->offset,
						    segment->size, ELF_T_BYTE);
	struct cursor cursor = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	struct fde_index_header header;

	take_copy(&cursor, &header, sizeof header);
	if (header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return;
	binary->fdes.entries = take_array(&cursor, header.count, sizeof(struct fde_entry));
	binary->fdes.count = cursor.overrun ? 0 : header.count;
}

static uint64_t function_start(const struct binary *binary, size_t index)
{
	return binary->fde_index_segment.address + (uint64_t)binary->fdes.entries[index].function;
}

static size_t functions_up_to(struct binary *binary, uint64_t address)
{
	if (!binary->fdes.tried)
		load_fde_index(binary);
	binary->fdes.tried = true;
	return partition_point(i, binary->fdes.count, function_start(binary, i) <= address);
}

uint64_t cfi_next_function(struct binary *binary, uint64_t address)
{
	size_t next = functions_up_to(binary, address);

	return next < binary->fdes.count ? function_start(binary, next) : UINT64_MAX;
}

bool cfi_function_at(struct binary *binary, uint64_t address, struct code_range *range)
{
	size_t count = functions_up_to(binary, address);
	struct fde_start {
		uint32_t length, cie;
		int32_t function; /* relative to this field */
		uint32_t size;
	} fde;

	if (!count)
		return false;

	uint64_t start = function_start(binary, count - 1);
	uint64_t at =
		binary->fde_index_segment.address + (uint64_t)binary->fdes.entries[count - 1].fde;

	binary_read(binary, at, &fde, sizeof fde);
	*range = (struct code_range){ start, start + fde.size };
	/* If the FDE repeats the start, then it has the usual encoding, and its size can be
	 * trusted. */
	return at + offsetof(struct fde_start, function) + (uint64_t)fde.function == start &&
	       address < range->end;
}
