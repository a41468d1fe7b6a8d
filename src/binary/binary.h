/*
 * An ELF file. Addresses here are the file's own, as it was linked. Its parts load on first use,
 * so only one thread may use a binary at a time. A malformed part counts as absent.
 */
#pragma once

#include "binary/elf_file.h"
#include "binary/fde.h"
#include "binary/search.h"
#include "binary/symbols.h"

struct segment {
	uint64_t address, offset, size;
	bool is_executable;
	uint64_t zeroes; /* how many bytes follow it in memory only, as .bss does */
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
	uint64_t end;	 /* of all that it takes in memory */
	bool is_program; /* as opposed to a library */
	bool lacks_code; /* it is a debug file that stands in for its binary */
	VEC(struct segment) segments;
	struct segment fde_index_segment;

	/* These lead to its debug files. Any may be NULL. */
	struct finder *finder;
	char *root; /* the folder that stands for its machine's or container's root */
	char *path; /* within that root */

	/* Each is filled on first use, by the file whose job it is. */
	struct {
		bool tried, tried_download;
		struct elf_file file;
	} debug;
	struct {
		bool tried;
		symbol_table table, aliases;
		struct contents mini_image; /* MiniDebugInfo */
		Elf *mini_elf;
	} symbols;
	struct {
		bool tried;
		VEC(struct code_range) sections;
	} plt;
	struct {
		bool tried;
		struct fde_index indexes[2];
		struct contents debug_frame;
		struct buffer go_frames;
	} cfi;
};

/* These take over the file. The binary is NULL if that is not ELF. */
MUST_CHECK struct sonde_error *binary_adopt(struct elf_file file, struct binary **binary);
MUST_CHECK struct sonde_error *binary_open(int fd, struct binary **binary);

/* The vDSO of the running kernel. */
MUST_CHECK struct sonde_error *binary_open_vdso(struct binary **binary);

void binary_free(struct binary *binary);

/* The loaded segment that holds a file offset, or an address; NULL if none does. */
const struct segment *binary_segment_at_offset(const struct binary *binary, uint64_t offset);
const struct segment *binary_segment_at(const struct binary *binary, uint64_t address);

/*
 * Between the addresses of data and their offsets, which for .bss go on from the end of its
 * segment. Such an offset may be another segment's too, so `is_beyond_file` tells which is meant.
 */
uint64_t binary_data_offset(const struct binary *binary, uint64_t address);
uint64_t binary_data_address(const struct binary *binary, uint64_t offset, bool is_beyond_file);

/* Reads what is loaded at `address`, and fills what the file lacks with zeroes. */
void binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size);

/* At most `size` bytes of what is loaded at `address`. They last as long as the binary. */
struct cursor binary_bytes(const struct binary *binary, uint64_t address, uint64_t size);

/*
 * The separate file with the DWARF or symbols that the binary lacks. Its `elf` is NULL if there is
 * none. This may download it.
 */
const struct elf_file *binary_debug_file(struct binary *binary);

/* The same, for what is not worth a download. */
const struct elf_file *binary_debug_file_at_hand(struct binary *binary);

/* The debug file if that has DWARF, and else the binary's own file. */
const struct elf_file *binary_dwarf_file(struct binary *binary);

/*
 * Opens a file that the DWARF refers to: dwz's, a .dwo or a .dwp. A relative path starts from the
 * folder of the debug file or of the binary. `id` may be NULL.
 */
struct elf_file binary_find_companion(struct binary *binary, const char *path,
				      const struct build_id *id);
