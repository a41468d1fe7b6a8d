/* Tells the user of damage in an ELF file: one line for each file, about the first that is met. */
#pragma once

#include <gelf.h>

#include "base/base.h"

struct finder;

/* Stands for one file in messages. Where it is NULL, nothing is said. Release it with free. */
struct damage_log;

/* NULL if the finder is NULL or has nobody to warn. */
struct damage_log *damage_log_new(struct finder *finder, const char *file_name);
struct damage_log *damage_log_copy(const struct damage_log *log);

/* What a parser needs in order to report damage in a section. All zeroes reports nothing. */
struct section_label {
	const struct damage_log *log;
	const char *name;
	uint64_t size; /* once it is inflated */
};

/* An offset beyond the section is reported as a reference to there. Any thread may call it. */
__attribute__((cold)) void report_damage(const struct section_label *section, uint64_t offset);

/* libelf passes over damaged headers without a word. `elf` is NULL if it has refused the file. */
void report_damaged_headers(const struct damage_log *log, Elf *elf, uint64_t file_size);

bool starts_like_elf(int fd);
