/* Looking for a file in the places where binaries and debug files are kept. */
#pragma once

#include <limits.h>

#include "base/table.h"
#include "binary/download.h"
#include "binary/elf_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* Where the user has told us to look. Any member may be NULL. */
struct search {
	const char *symfs;	    /* a folder that stands for the profiled machine's root */
	const char *build_id_cache; /* perf's */
	const char *kallsyms, *vmlinux;
	/* Shows how a download goes; NULL text ends it. Any thread may call it. */
	void (*show_progress)(const char *text);
	/* Says one line that the user should read. Any thread may call it. */
	void (*warn)(const char *text);
};

/* What all searches of one run share. */
struct finder {
	const struct search *search;
	/* Only then are files downloaded or mapped: a recorder must not wait, nor get SIGBUS. */
	bool is_for_replay;
	struct downloads downloads;
	struct table damaged_files; /* those that have been reported, by the hash of the name */
	pthread_mutex_t lock;	    /* of that table */
};

void finder_free(struct finder *finder);

/* The search for one file. Once it is found, further tries do nothing. */
struct quest {
	struct finder *finder; /* may be NULL */
	struct build_id id;    /* which the file must have, unless its size is 0 */
	bool (*accepts)(const struct quest *quest, const struct elf_file *file); /* may be NULL */
	const void *context;
	struct elf_file found;
};

PRINTF_LIKE(2) void quest_try(struct quest *quest, const char *path_format, ...);

/* The rest need a build ID. The suffix is ".debug" for a debug file, and "" for a binary. */
void quest_try_debug_folder(struct quest *quest, const char *root, const char *suffix);

/* perf calls the files of an entry "elf", "debug" and "vdso". */
void quest_try_cache(struct quest *quest, const char *name);

/* The label names the file to the user. */
void quest_try_download(struct quest *quest, enum download_kind kind, const char *label);
