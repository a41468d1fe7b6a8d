/* The rows of a report, in order and with their cells, for each event or group of events. */
#pragma once

#include "analysis/call_graph.h"
#include "output/report/report_plan.h"

/* A frame of a call graph. */
struct graph_frame {
	const char *name;
	const char *line; /* "" unless the graph is by address or line */
	uint64_t offset;  /* of what it stands for, in its module */
	uint32_t module;
	uint16_t is_inlined, is_named; /* wide, as frames are compared with their padding */
};

/* Samples without stacks wait here until there are enough to add at once. */
struct sample_batch {
	struct lone_sample samples[MOST_AT_ONCE];
	uint64_t *contexts; /* the words of each */
	size_t count;
	struct table first_sites; /* by function, if the plan is by that */
};

struct report {
	struct plan plan;
	struct keys keys;
	struct profile profile;
	struct wall_split split;	  /* of a wall clock, whose leaves here are the waiters */
	struct interner contexts, places; /* the cells or numbers of their columns */
	struct interner frames;
	struct sample_batch batch;
	struct table branch_stacks; /* by event: how many samples had branches */
};

/* Runs the replay. Free the report even if this fails. */
MUST_CHECK struct sonde_error *report_gather(struct report *report, struct replay *replay,
					     const struct report_options *options);
void report_free(struct report *report);

static inline const struct graph_frame *frame_at(const struct report *report, uint32_t frame)
{
	return interned_at(&report->frames, frame);
}

struct sheet_event {
	const struct catalog_event *event;
	struct weight whole; /* what its shares are of */
};

/* One table. The first event leads: it has the call graphs, and decides the order. */
struct sheet {
	const struct report *report;
	VEC(struct sheet_event) events;
	struct rows rows;
	VEC(const struct row *) order; /* of those that are shown */
	bool has_unnamed;
	struct graph_rules rules;
};

/* The events are catalog indexes. Free the sheet even if this fails. */
MUST_CHECK struct sonde_error *sheet_init(struct sheet *sheet, struct report *report,
					  const size_t *events, size_t event_count);
void sheet_free(struct sheet *sheet);

static inline struct cell cell_of(const struct sheet *sheet, const struct row *row,
				  const struct column *column)
{
	const uint64_t *words = column->kind->of_code
					? interned_at(&sheet->report->places, row->place)
					: interned_at(&sheet->report->contexts, row->context);
	struct cell cell = { words[column->word], "" };

	if (!column->kind->number_of)
		memcpy(&cell, &words[column->word], sizeof cell);
	if (column == sheet->report->plan.address)
		cell.rank = row->address;
	return cell;
}

static inline struct cell shown_cell(const struct sheet *sheet, const struct row *row,
				     const struct column *column)
{
	struct cell cell = cell_of(sheet, row, column);

	if (column->kind->is_summed)
		cell.rank *= costs_of(&sheet->rows, row)->self.samples;
	return cell;
}

/* As the column has it, but for padding and the mark of an inlined function. */
void put_cell(struct buffer *out, const struct sheet *sheet, const struct row *row,
	      const struct column *column);

/* That of --symbol-filter. */
bool row_passes_filter(const struct sheet *sheet, const struct row *row);

/* With its children, if the report has those. */
uint64_t row_period(const struct sheet *sheet, const struct row *row);

/* False if its call graph is sure to be empty. */
bool row_has_graph(const struct sheet *sheet, const struct row *row);
