/* An open file that has proved to be ELF, and its build ID. */
#pragma once

#include "abi/record.h"
#include "binary/section.h"

struct elf_file {
	int fd;
	Elf *elf;		/* NULL if there is no such file */
	struct damage_log *log; /* may be NULL */
};

/* Takes over the descriptor, which may be -1. A mapped file that shrinks raises SIGBUS. */
struct elf_file elf_file_open(int fd, bool map_it);

/* A file in memory with a copy of these bytes, which may be NULL. */
struct elf_file elf_file_of_image(const void *image, size_t size);

/* The same file once more, mapped, for other threads than the one that uses the original. */
struct elf_file elf_file_map_again(const struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Like section_contents, but with a label, so that damage in them is reported. */
struct contents elf_file_section(const struct elf_file *file, const char *name);

struct build_id elf_build_id(Elf *elf);

/* The first build ID in a sequence of ELF notes. */
struct build_id build_id_in_notes(const void *notes, size_t size);

struct build_id_text {
	char digits[2 * BUILD_ID_MAX_SIZE + 1];
};

struct build_id_text build_id_text(const struct build_id *id);
