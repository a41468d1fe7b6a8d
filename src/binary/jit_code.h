/* What runtimes tell of the code that they make, in perf maps and in jitdump files. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Recordings hold these numbers. */
enum jit_source {
	JIT_MAP,
	JIT_DUMP,
	JIT_UNTIMED_DUMP, /* its clock is not that of the samples */
	JIT_SOURCES,
};

enum {
	MAX_JIT_LINES_SIZE = KiB(28), /* so that they fit in a record, with the longest name */
};

struct jit_code {
	uint64_t start, end; /* less than 4 GiB apart */
	uint64_t time;	     /* from when it is there; 0 but for JIT_DUMP */
	uint64_t rank;	     /* its offset in the file: later code replaces earlier */
	enum jit_source source;
	const char *name; /* "" where code has moved away */
	struct cursor
		lines; /* each is a u32 offset, a u32 line, and a file or "" for the last one */
};

/* The code lasts until the sink returns. */
typedef struct sonde_error *jit_code_sink(void *context, const struct jit_code *code);

static inline bool is_jit_range(uint64_t start, uint64_t size)
{
	return size && size <= UINT32_MAX && start + size > start;
}

/* Both pass over what is malformed or unfinished, as the runtime may still be writing. */
MUST_CHECK struct sonde_error *perf_map_read(int fd, jit_code_sink *sink, void *context);
MUST_CHECK struct sonde_error *jitdump_read(int fd, bool clock_is_monotonic, jit_code_sink *sink,
					    void *context);

/* The file of the code at `offset`, which lies within `lines`, and its line. NULL if unknown. */
const char *jit_line_at(struct cursor lines, uint64_t offset, uint32_t *line);
