/*
 * A profile as a table. A row is a context and a place; what makes two pieces of code the same
 * place, or the same frame of a call graph, is for the caller to say. If the profile keeps
 * addresses, each such row is the stem of one for each of its addresses.
 */
#pragma once

#include "analysis/profile.h"

#define NO_PLACE UINT32_MAX /* of a frame that gets no row */
#define NO_FRAME UINT32_MAX /* of the last node of a path, which stands for its samples */
#define NO_ROW UINT32_MAX

/* What some code counts as. Both are small numbers. */
struct step {
	uint32_t place, frame;
};

/* A function that a site lies in. */
struct row_code {
	const struct site *site;
	uint64_t address;
	struct scope scope;
	bool is_sampled; /* it is where samples were taken, not a frame of their stacks */
	pid_t pid;	 /* whose it is, if it was made at run time */
};

struct classifier {
	struct sonde_error *(*classify)(void *context, const struct row_code *code,
					struct step *step);
	void *context;
};

struct row_cost {
	struct weight self;
	uint64_t children; /* a stack counts once, however often the row is in it */
	uint64_t in_kernel;
};

struct row {
	uint32_t context, place;

	union {
		struct { /* of the first event */
			uint32_t first_node;
			uint32_t most_callers, most_callees; /* its two graphs' longest paths */
		};
		struct { /* if it has a stem, and so no graphs */
			uint64_t address;
			uint32_t stem;
		};
	};
};

typedef VEC(struct row) row_list;

/* Beside each node of the paths. Node 0 ends the lists. */
struct path_node {
	uint32_t frame, row;
	uint32_t first_child, next_sibling, next_of_row;
	uint32_t outer;		/* the nearest node above it that has the same row */
	uint32_t depth, height; /* in frames, itself included */
};

/* The stacks as steps, with inlined functions spelled out. A node has its subtree's weight. */
struct paths {
	struct trie trie;
	struct path_node *nodes;
};

struct rows {
	size_t event_count;
	row_list all, stems;
	VEC(struct row_cost) costs; /* of each row, one for each event */
	struct paths paths;	    /* of the first event */
};

/* The events are catalog indexes. Free the rows even if this fails. */
MUST_CHECK struct sonde_error *rows_build(struct rows *rows, const struct profile *profile,
					  const size_t *events, size_t event_count,
					  struct classifier classifier);
void rows_free(struct rows *rows);

/* One row, at least, for each context and place. */
static inline const row_list *distinct_rows(const struct rows *rows)
{
	return rows->stems.count ? &rows->stems : &rows->all;
}

static inline struct row_cost *costs_of(const struct rows *rows, const struct row *row)
{
	return rows->costs.items + (size_t)(row - rows->all.items) * rows->event_count;
}
