#include "binary/cfi.h"

#include <dwarf.h>

#include "binary/go.h"

/* Every linker writes .eh_frame_hdr with these encodings. */
static const uint8_t usual_index[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				       DW_EH_PE_datarel | DW_EH_PE_sdata4 };

static struct frame_section loaded_bytes(const struct binary *binary, uint64_t address,
					 uint64_t size)
{
	struct cursor bytes = binary_bytes(binary, address, size);

	return (struct frame_section){ bytes.pos, cursor_left(&bytes), address };
}

/* The parser takes addresses for 64 bits wide, so a 32-bit file would only seem damaged. */
static struct section_label label_for_cfi(const struct binary *binary,
					  const struct contents *contents)
{
	return gelf_getclass(binary->file.elf) == ELFCLASS64 ? contents->label
							     : (struct section_label){ 0 };
}

static bool adopt_linkers_index(const struct binary *binary, struct fde_index *index)
{
	const struct segment *place = &binary->fde_index_segment;
	struct frame_section header = loaded_bytes(binary, place->address, place->size);
	struct cursor cursor = cursor_over(header.bytes, header.size);
	const void *encodings = take_bytes(&cursor, sizeof usual_index);

	if (!encodings || memcmp(encodings, usual_index, sizeof usual_index) != 0)
		return false;

	uint64_t eh_frame = take_encoded(&cursor, &header, usual_index[1]);
	uint32_t count = take_u32(&cursor);

	index->entries = take_array(&cursor, count, sizeof *index->entries);
	if (cursor.overrun)
		return false;
	if (!index->section.size) /* the file has lost its section headers */
		index->section = loaded_bytes(binary, eh_frame, UINT64_MAX);
	index->count = count;
	index->code_base = header.address;
	index->fde_base = header.address - index->section.address;
	return true;
}

static int by_function(const void *left, const void *right)
{
	const struct fde_entry *a = left, *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

static struct sonde_error *build_index(const struct binary *binary, struct fde_index *index)
{
	const struct frame_section *section = &index->section;
	struct fde fde;

	index->code_base = binary->segments.count ? binary->segments.items->address : 0;
	for (uint64_t at = 0; at < MIN(section->size, INT32_MAX);
	     at = frame_entry_after(section, at)) {
		/* The linker moves the FDEs of functions that it has dropped to address 0. */
		if (frame_entry_is_other(section, at) || !fde_read(section, at, &fde) ||
		    !fde.start || fde.start >= fde.end || fde.start - index->code_base > INT32_MAX)
			continue;
		TRY_ALLOC(vec_push(&index->built,
				   (struct fde_entry){ (int32_t)(fde.start - index->code_base),
						       (int32_t)at }));
	}
	vec_sort(&index->built, by_function);
	index->entries = index->built.items;
	index->count = index->built.count;
	return NULL;
}

static struct sonde_error *load_debug_frame(struct binary *binary, struct frame_section *section)
{
	struct contents *contents = &binary->cfi.debug_frame;
	struct buffer *made = &binary->cfi.go_frames;
	const struct elf_file *file = &binary->file;

	TRY(go_put_frames(made, binary));
	*section = (struct frame_section){ (const uint8_t *)made->data, made->size };
	if (made->size)
		return NULL;
	/* Nearly all code has .eh_frame, so download only what the symbols will need anyway. */
	if (!has_section(file->elf, ".debug_frame"))
		file = has_section(file->elf, ".symtab") ? binary_debug_file_at_hand(binary)
							 : binary_debug_file(binary);
	*contents = elf_file_section(file, ".debug_frame");
	TRY(contents_unpack(contents));
	*section = (struct frame_section){ contents->bytes, contents->size,
					   .label = label_for_cfi(binary, contents) };
	return NULL;
}

struct sonde_error *cfi_load(struct binary *binary)
{
	struct fde_index *eh_frame = &binary->cfi.indexes[0],
			 *debug_frame = &binary->cfi.indexes[1];

	if (binary->cfi.tried)
		return NULL;
	binary->cfi.tried = true;

	struct contents loaded = elf_file_section(&binary->file, ".eh_frame");

	eh_frame->section = (struct frame_section){ loaded.bytes, loaded.size, loaded.address,
						    .label = label_for_cfi(binary, &loaded) };

	bool has_index = adopt_linkers_index(binary, eh_frame);

	eh_frame->section.is_eh_frame = true;
	if (!has_index)
		TRY(build_index(binary, eh_frame));
	TRY(load_debug_frame(binary, &debug_frame->section));
	return build_index(binary, debug_frame);
}

static uint64_t function_start(const struct fde_index *index, size_t entry)
{
	return index->code_base + (uint64_t)index->entries[entry].function;
}

static size_t entries_up_to(const struct fde_index *index, uint64_t address)
{
	return partition_point(i, index->count, function_start(index, i) <= address);
}

static bool find_in(const struct fde_index *index, uint64_t address, struct fde *fde)
{
	/* An empty function can share its start with a real one. */
	for (size_t last = entries_up_to(index, address), i = last; i--;) {
		uint64_t offset = index->fde_base + (uint64_t)index->entries[i].fde;

		if (function_start(index, i) != function_start(index, last - 1))
			break;
		if (!fde_read(&index->section, offset, fde))
			continue;
		if (fde->start != function_start(index, i))
			report_damage(&index->section.label, offset);
		if (fde->start < fde->end)
			return fde->start <= address && address < fde->end;
	}
	return false;
}

bool cfi_find(const struct binary *binary, uint64_t address, struct fde *fde)
{
	return find_in(&binary->cfi.indexes[0], address, fde) ||
	       find_in(&binary->cfi.indexes[1], address, fde);
}

uint64_t cfi_next_function(const struct binary *binary, uint64_t address)
{
	uint64_t start = UINT64_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(binary->cfi.indexes); i++) {
		const struct fde_index *index = &binary->cfi.indexes[i];
		size_t next = entries_up_to(index, address);

		if (next < index->count)
			start = MIN(start, function_start(index, next));
	}
	return start;
}
