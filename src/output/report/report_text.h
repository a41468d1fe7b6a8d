/* A report's tables, as text or as JSON. These print as they go, after what `out` holds. */
#pragma once

#include "output/json.h"
#include "output/report/report_table.h"

/* The column headings and the rows, each with its call graph. */
MUST_CHECK struct sonde_error *print_sheet(struct buffer *out, const struct sheet *sheet);

/* The members of one event's object. */
MUST_CHECK struct sonde_error *print_sheet_json(struct json *json, const struct sheet *sheet);
