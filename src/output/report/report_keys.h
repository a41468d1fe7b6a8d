/* The columns that a report can have: costs, and the keys that tell its rows apart. */
#pragma once

#include <regex.h>

#include "analysis/interner.h"
#include "analysis/rows.h"
#include "output/labels.h"
#include "output/script/script_past.h"
#include "output/tracepoint/tracepoint_formats.h"

enum {
	MARK_WIDTH = 4,	   /* of "[k] " */
	WIDE_MODULES = 16, /* perf's width for a column of modules, once something has no name */
};

/* A key's value. Two are the same if their bytes are, so the same text has the same address. */
struct cell {
	uint64_t rank;	  /* they sort by this, */
	const char *text; /* then by this, */
	uint64_t detail;  /* and by this if no other key decides */
	const struct function *function;
};

enum key_need {
	NEEDS_COMMS = 1 << 0,
	NEEDS_PAST = 1 << 1,
	NEEDS_FORMATS = 1 << 2,
	NEEDS_BRANCH = 1 << 3, /* the item stands for the first of its branches */
};

struct pattern {
	regex_t regex;
	bool is_compiled;
};

/* Tries a pattern once on the name of each function. */
struct matcher {
	const struct pattern *pattern;
	struct table verdicts; /* by function: 1 if it matches, 2 if not */
};

/* What the keys need and remember. All zeroes, but for the first part. */
struct keys {
	const struct replay *replay;
	unsigned needs;
	struct matcher parents, last_callers;
	uint64_t time_quantum;
	bool in_nanoseconds, has_full_paths, callers_first;
	struct labels full, brief;

	struct interner texts;
	struct buffer text;
	struct past past;
	struct trace_formats formats;
	struct table comms;   /* the latest of each thread */
	struct table modules; /* their names, by number and pid */
	struct table lines;   /* of the ends of branches, by site */
	const char *last_comm;
	bool failed;
};

struct column_kind {
	const char *name, *heading;
	size_t width; /* the least */

	/* It has one of these four. The last is called only once the replay has ended. */
	uint64_t (*of_cost)(const struct row_cost *cost);
	uint64_t (*number_of)(const struct item *item); /* a cell's rank, in less room */
	struct cell (*of_sample)(struct keys *keys, const struct item *item);
	struct cell (*of_code)(struct keys *keys, const struct row_code *code);

	/* NULL puts the text alone. */
	void (*put)(struct buffer *out, const struct keys *keys, const struct cell *cell);
	size_t (*width_of)(const struct cell *cell); /* NULL for that of what is put */

	unsigned wants, needs; /* sums of `enum want` and of `enum key_need` */
	bool is_share;	       /* the cost is shown as a percentage */
	bool is_padded;	       /* even at the end of a line */
	bool is_uncounted;     /* its cells do not widen it */
	bool is_descending;
	bool is_count;	/* its rank is what it shows */
	bool is_summed; /* it shows its rank times the row's samples */
	bool has_mark;	/* it starts with "[k] " or the like */
	bool marks_inlined;
	bool is_address; /* its rank is an address, which does not change its width */
};

/* As in perf, any start of a name will do. */
MUST_CHECK struct sonde_error *column_kind_find(const char *name, const struct column_kind **kind);

/* Call the first before the replay runs, and the second with each of its items. */
MUST_CHECK struct sonde_error *keys_prepare(struct keys *keys);
MUST_CHECK struct sonde_error *keys_follow(struct keys *keys, const struct item *item);

/* If memory runs out, texts are "" and keys_check fails. */
const char *keys_keep_text(struct keys *keys); /* that of keys->text, which it empties */
MUST_CHECK struct sonde_error *keys_check(const struct keys *keys);
void keys_free(struct keys *keys);

/* MODULE+0xSTART if it has bounds but no name, and NULL if it has neither. */
const char *keys_function_name(struct keys *keys, const struct function *function);

bool keys_match(struct keys *keys, struct matcher *matcher, const struct function *function);

/* Appends FILE:LINE to keys->text. False if that is not known. */
bool keys_put_line(struct keys *keys, const struct scope *scope);

/* Of a memory access, in cycles; or 0. */
uint64_t latency_of(const struct item *item);

static inline bool cell_is_inlined(const struct column_kind *kind, struct cell cell)
{
	return kind->marks_inlined && !cell.rank && cell.detail & 1;
}
