/* Tells what is wrong with an ELF file. libelf passes over such parts without a word. */
#pragma once

#include <gelf.h>

#include "base/buffer.h"

bool starts_like_elf(int fd);

/* Appends words that follow the file's name, or nothing. `elf` is NULL if libelf refused it. */
void put_elf_damage(struct buffer *out, Elf *elf, uint64_t file_size);
