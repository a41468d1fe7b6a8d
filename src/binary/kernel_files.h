/* Finding a kernel's vmlinux and .ko files, and placing their symbols where they were loaded. */
#pragma once

#include "binary/binary.h"
#include "binary/kallsyms.h"
#include "binary/kernel_running.h"
#include "binary/search.h"

#define KERNEL_PATH "[kernel.kallsyms]"

/* A symbol that tells where the kernel was loaded. */
struct landmark {
	bool is_stext;	  /* or else it is _text */
	uint64_t address; /* 0 if it was hidden */
};

/* Where that symbol lies in a kallsyms, or 0. */
static inline uint64_t landmark_in(const struct kallsyms *kallsyms, struct landmark landmark)
{
	return landmark.is_stext ? kallsyms->stext : kallsyms->text;
}

/*
 * The binary is NULL unless it has that build ID, or is the user's choice and `id` is empty. Its
 * segments get, as their offsets, the addresses that they were loaded at.
 */
MUST_CHECK struct sonde_error *find_vmlinux(struct finder *finder, const struct build_id *id,
					    struct landmark landmark, struct binary **binary);

/* The same from debuginfod. It is large, and so is the last resort. */
MUST_CHECK struct sonde_error *download_vmlinux(struct finder *finder, const struct build_id *id,
						struct landmark landmark, struct binary **binary);

/* perf's copy, which may be from any boot of that kernel. It stays empty if there is none. */
MUST_CHECK struct sonde_error *find_cached_kallsyms(const struct search *search,
						    const struct build_id *id,
						    struct kallsyms *kallsyms);

/* All zeroes is one that was not found. */
struct ko_file {
	struct elf_file file; /* holds the names */
	symbol_table symbols; /* from the start of the module */
};

MUST_CHECK struct sonde_error *find_ko_file(struct finder *finder, const struct build_id *id,
					    const char *path, struct ko_file *ko);
void ko_file_free(struct ko_file *ko);

/* "[nf_nat]" for "/lib/modules/.../nf-nat.ko.xz". What is no such path stays as it is. */
void kernel_module_name(const char *path, char name[KERNEL_MODULE_NAME_SIZE]);
