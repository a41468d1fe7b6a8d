/* The browser's table: an event's functions, and under the open ones their callers or callees. */
#pragma once

#include "analysis/neighbours.h"
#include "analysis/profile.h"
#include "analysis/ranking.h"
#include "output/labels.h"

enum fold {
	FOLD_CLOSED,
	FOLD_OPEN,
	FOLD_ALL_OPEN, /* and so is all under it */
};

struct outline_row {
	const struct function *function;
	uint64_t self, total;
	uint64_t key; /* stands for the path to it, wherever the row moves */
	uint32_t depth;
	const struct function_cost *cost; /* NULL below the first level */
	char mark;			  /* '+' if it is closed, '-' if it is open, or ' ' */
};

/* All zeroes, but for the labels. */
struct outline {
	struct labels labels;

	/* Lay it out again after a change to these. */
	enum direction direction;
	bool is_by_total;
	bool opens_functions; /* unless they have a fold of their own */
	struct buffer search;
	struct table folds; /* by key */

	uint64_t period;
	bool is_wall_clock;
	struct call_tree tree;
	struct call_index index;
	cost_list costs;
	VEC(struct outline_row) rows;
};

/* Takes a copy of what it needs, and lays it out. */
MUST_CHECK struct sonde_error *outline_load(struct outline *outline, const struct profile *profile,
					    size_t event);
void outline_rank(struct outline *outline);
MUST_CHECK struct sonde_error *outline_lay_out(struct outline *outline);
MUST_CHECK struct sonde_error *outline_fold(struct outline *outline, size_t row, enum fold fold);
void outline_free(struct outline *outline);

/* Lines without their ends. The first `hidden_levels` of the tree are not indented. */
void put_outline_heading(struct buffer *out, const struct outline *outline, size_t width);
void put_outline_row(struct buffer *out, struct outline *outline, const struct outline_row *row,
		     size_t width, size_t hidden_levels);

/* How many levels must be hidden for a row at this depth to have room. */
size_t outline_levels_to_hide(const struct outline *outline, size_t depth, size_t width);
