/* What a report shows of a recording: its columns, their order, and what they take to compute. */
#pragma once

#include "output/report.h"

enum {
	MAX_COLUMNS = 32, /* more than there are kinds */
};

struct column {
	const struct column_kind *kind;
	size_t cell;		/* its place among the cells of a context, or of a place */
	const char *only_value; /* that the filter takes; the column is then not worth showing */
	bool is_hidden;
};

struct plan {
	const struct report_options *options;
	struct column columns[MAX_COLUMNS]; /* as they are shown; one without a kind ends them */
	size_t column_count;
	const struct column *sorted_by[MAX_COLUMNS];
	size_t sort_count;
	const struct column *children, *parent; /* NULL if there is none */
	size_t sample_cells, code_cells;

	bool has_children, has_graphs, callers_first;
	bool omits_first_frame; /* as the row names it */
	unsigned wants, needs;
};

MUST_CHECK struct sonde_error *plan_init(struct plan *plan, const struct report_options *options,
					 const struct pipeline *pipeline);

static inline bool column_is(const struct column *column, const char *name)
{
	return equal(column->kind->name, name);
}

static inline bool has_own_fields(const struct report_options *options)
{
	return options->fields.count && !options->extends_fields;
}
