/* A Firefox Profiler thread's tables: stacks, frames, functions, symbols, resources and strings. */
#pragma once

#include "analysis/interner.h"
#include "analysis/trie.h"
#include "output/json.h"
#include "output/labels.h"
#include "process/site.h"

enum category {
	OTHER,
	USER,
	KERNEL,
	JIT,
	BLOCKED,
	PREEMPTED
};

enum table_kind {
	FRAMES,
	FUNCTIONS,
	SYMBOLS,
	RESOURCES,
	TABLE_KINDS
};

/* All zeroes, but for the first two, which all threads share. */
struct firefox_tables {
	struct labels *labels;
	struct interner *libraries; /* pointers to modules */

	struct interner strings, rows[TABLE_KINDS];
	struct table site_frames;  /* one more than where a site's frames start in `frames` */
	VEC(uint32_t) frames;	   /* outermost first */
	struct trie stacks;	   /* a key is the number of a frame */
	struct sonde_error *error; /* the first, of numbering */
};

/* The keys of `stacks` are indexes of sites. `rows` gets one more than each node's stack row. */
MUST_CHECK struct sonde_error *firefox_tables_fill(struct firefox_tables *tables,
						   const struct sites *sites,
						   const struct trie *stacks, uint32_t *rows);
void firefox_tables_free(struct firefox_tables *tables);

/* Writes them into the thread's object. */
void put_firefox_tables(struct json *json, const struct firefox_tables *tables);

static inline void json_literal(struct json *json, const char *key, const char *value)
{
	put_text(json_value(json, key), value);
}
