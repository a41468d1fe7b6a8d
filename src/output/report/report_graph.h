/* The call graph under a row, in perf's four styles. */
#pragma once

#include "output/report/report_table.h"

/* Room to work in, for one thread. All zeroes is an empty one. */
struct graph_printer {
	struct call_graph graph;
	struct buffer margin;
	VEC(uint32_t) open, ends;
};

MUST_CHECK struct sonde_error *put_graph(struct buffer *out, struct graph_printer *printer,
					 const struct sheet *sheet, const struct row *row);
void graph_printer_free(struct graph_printer *printer);

/* As in 12.34%, padded on the left. */
void put_percent(struct buffer *out, uint64_t part, uint64_t whole, size_t width);
