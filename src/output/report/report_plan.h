/* What a report shows of a recording: its columns, their order, and what they take to compute. */
#pragma once

#include "output/report/report.h"

#define MEMORY_KEYS                                                                               \
	"local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat," \
	"local_p_stage_cyc"

enum {
	MAX_COLUMNS = 64, /* more than there are kinds */
	CELL_WORDS = sizeof(struct cell) / sizeof(uint64_t),
};

struct column {
	const struct column_kind *kind;
	size_t word;		/* where it starts in a context, or in a place */
	const char *only_value; /* that the filter takes; the column is then not worth showing */
	bool is_hidden;
};

struct plan {
	const struct report_options *options;
	enum report_mode mode;		    /* never MODE_AS_RECORDED */
	struct column columns[MAX_COLUMNS]; /* as they are shown; one without a kind ends them */
	size_t column_count;
	const struct column *sorted_by[MAX_COLUMNS];
	size_t sort_count;
	const struct column *children, *parent, *symbol; /* NULL if there is none */
	const struct column *address; /* likewise: its ranks are in the rows, not in the contexts */
	size_t context_words, place_words;

	bool has_children, has_graphs, callers_first;
	bool is_by_function;	/* and no finer: it then ends the context, which has one row */
	bool omits_first_frame; /* as the row names it */
	unsigned wants, needs;
};

MUST_CHECK struct sonde_error *plan_init(struct plan *plan, const struct report_options *options,
					 const struct replay *replay);

static inline bool column_is(const struct column *column, const char *name)
{
	return equal(column->kind->name, name);
}

static inline bool has_own_fields(const struct report_options *options)
{
	return options->fields.count && !options->extends_fields;
}
