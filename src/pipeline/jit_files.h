/* Finds the perf map and the jitdump file of a process, and decides whether to believe them. */
#pragma once

#include <limits.h>

#include "binary/jit_code.h"

/* What holds for all processes. */
struct jit_rules {
	const char *symfs, *recording; /* paths, or NULL */
	uid_t recording_owner;
	bool any_owner;
	bool clock_is_monotonic;
	char doubt[PATH_MAX + 128]; /* the first thing that the user should be told, or "" */
};

/* The descriptors are -1 until something is found. They outlast a deletion, and a container. */
struct jit_files {
	pid_t pid, own_pid; /* in our namespace, and in its own */
	uid_t user;	    /* of a process that is being recorded; else root */
	int root, tmp;	    /* its own, if it has been visited */
	int map, dump;
	char *dump_path;
	uint64_t born, died; /* by the wall clock; 0 if unknown */
};

/* NULL if memory ran out. */
struct jit_files *jit_files_new(pid_t pid);
void jit_files_free(struct jit_files *files);

/*
 * Looks at the process that has the pid now, unless it started after `seen_at` by the clock of the
 * boot, and so is another.
 */
void jit_files_visit(struct jit_files *files, uint64_t seen_at, bool is_live);

/* Whether it is the path of a jitdump file, which a runtime maps to make it known. */
bool is_jitdump_path(const char *path);
MUST_CHECK struct sonde_error *jit_files_set_dump(struct jit_files *files, struct jit_rules *rules,
						  const char *path);

/* Opens what has the names now. Gives a number that changes when either file does; 0 for none. */
uint64_t jit_files_open(struct jit_files *files, struct jit_rules *rules);
void jit_files_close(struct jit_files *files);

MUST_CHECK struct sonde_error *jit_files_read(const struct jit_files *files,
					      const struct jit_rules *rules, jit_code_sink *sink,
					      void *context);
