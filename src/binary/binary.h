/*
 * An ELF file. Addresses here are the file's own, as it was linked. Its parts load on first use,
 * so only one thread may use a binary at a time. A malformed part counts as absent.
 */
#pragma once

#include <gelf.h>

#include "abi/record.h"
#include "binary/fde.h"
#include "binary/section.h"
#include "binary/symbols.h"

struct segment {
	uint64_t address, offset, size;
	bool is_executable;
};

struct elf_file {
	int fd;
	Elf *elf; /* NULL if there is no such file */
};

/* Sorted by function, and laid out as in .eh_frame_hdr so that it can be used in place. */
struct fde_index {
	struct frame_section section;
	const struct fde_entry {
		int32_t function, fde;
	} * entries;
	size_t count;
	uint64_t code_base, fde_base; /* to add, for an address and an offset in the section */
	VEC(struct fde_entry) built;  /* the entries, where the linker has made none */
};

struct binary {
	struct elf_file file;
	struct build_id build_id;
	uint16_t machine;
	uint64_t entry;
	bool is_program; /* as opposed to a library */
	VEC(struct segment) segments;
	struct segment fde_index_segment;

	/* Each is filled on first use, by the file whose job it is. */
	struct {
		bool tried;
		struct elf_file file;
	} debug;
	struct {
		bool tried;
		symbol_table table;
	} symbols;
	struct {
		bool tried;
		VEC(struct code_range) sections;
	} plt;
	struct {
		bool tried;
		struct fde_index indexes[2];
	} cfi;
};

/* Opens a regular file for reading, and never blocks on anything else. -1 on failure. */
int open_regular_file(const char *path);

/* Takes over the descriptor. The binary is NULL if the file is not ELF. */
MUST_CHECK struct sonde_error *binary_open(int fd, struct binary **binary);

/* The vDSO of the running kernel. */
MUST_CHECK struct sonde_error *binary_open_vdso(struct binary **binary);

void binary_free(struct binary *binary);

/* The loaded segment that holds a file offset, or an address; NULL if none does. */
const struct segment *binary_segment_at_offset(const struct binary *binary, uint64_t offset);
const struct segment *binary_segment_at(const struct binary *binary, uint64_t address);

/* Reads what is loaded at `address`, and fills what the file lacks with zeroes. */
void binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size);

/* The separate debug file that has the same build ID, or NULL. */
Elf *binary_debug_file(struct binary *binary);

/* The descriptor of that file, or else of the binary. It stays the binary's. */
int binary_debug_fd(struct binary *binary);

/*
 * Opens a file that the DWARF refers to: dwz's, a .dwo or a .dwp. A relative path starts from the
 * folder of the debug file or of the binary. `id` may be NULL. Gives -1 if there is no such file.
 */
int binary_find_companion(struct binary *binary, const char *path, const struct build_id *id);

/* The first build ID in a sequence of ELF notes. */
struct build_id build_id_in_notes(const void *notes, size_t size);

/* The section's contents, inflated if need be; NULL if it has none. */
Elf_Data *section_data(Elf_Scn *section, const GElf_Shdr *header, const char *name);
