/* Finds the code that a runtime had at an address at some time, among entries that overlap. */
#pragma once

#include "base/vec.h"
#include "binary/jit_code.h"

struct jit_entry {
	uint64_t start, time, rank;
	uint64_t text; /* where its name is in the shelf's texts; its lines follow */
	uint32_t size, lines_size;
	uint64_t place; /* for the user of the index; 0 at first */
};

struct jit_group;

/* The code from one source. */
struct jit_shelf {
	VEC(struct jit_entry) entries;
	VEC(struct jit_group) groups; /* empty until the entries are sorted */
	struct buffer texts;
};

/* Of one process. All zeroes is an empty one. */
struct jit_index {
	struct jit_shelf shelves[JIT_SOURCES];
};

/* It lasts until more code is added. */
struct jit_match {
	struct jit_entry *entry; /* NULL if no name is certain */
	const char *name;
	struct cursor lines;
};

/* A jit_code_sink. */
MUST_CHECK struct sonde_error *jit_index_add(void *index, const struct jit_code *code);

/* A map knows no times, so it has a say only about addresses that no dump tells of. */
MUST_CHECK struct sonde_error *jit_index_find(struct jit_index *index, uint64_t address,
					      uint64_t time, struct jit_match *match);
void jit_index_free(struct jit_index *index);
