/* The order of a report's rows. */
#pragma once

#include "output/report/report_table.h"

/* Sorts sheet->order by the plan's keys. Ties stay as they are. */
MUST_CHECK struct sonde_error *sheet_sort(struct sheet *sheet);
