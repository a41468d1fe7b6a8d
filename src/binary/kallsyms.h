/* The kernel's own list of its symbols: /proc/kallsyms, a copy of that, or a System.map. */
#pragma once

#include "base/buffer.h"
#include "binary/symbols.h"

/* All zeroes is one that is not loaded. It loads empty where the kernel hides its addresses. */
struct kallsyms {
	bool tried;
	bool has_more; /* to be read from `fd` */
	int fd;
	struct buffer parts[2];		    /* up to _etext, and the rest; they hold the names */
	symbol_table image;		    /* of the kernel itself */
	symbol_table added;		    /* of modules, BPF programs and trampolines */
	uint64_t text, stext, etext, edata; /* the symbols of those names, or 0 */
};

/* Each of these reads only what has not been read yet. */
MUST_CHECK struct sonde_error *kallsyms_load(struct kallsyms *kallsyms);
MUST_CHECK struct sonde_error *kallsyms_load_file(struct kallsyms *kallsyms, const char *path);

/* Stops after _etext, as the kernel takes long over each line. */
MUST_CHECK struct sonde_error *kallsyms_load_text(struct kallsyms *kallsyms);

void kallsyms_free(struct kallsyms *kallsyms);

/* What a symbol in `added` belongs to, such as "[ext4]" or "[bpf]". */
static inline const char *kallsyms_owner(const char *name)
{
	return name + strlen(name) + 1;
}
