/* Gives the namer the symbols that simpleperf stores, each file's when it is first mapped. */
#pragma once

#include "perfdata/simpleperf.h"
#include "pipeline/pipeline.h"

struct carried_symbols {
	VEC(struct simpleperf_file) files; /* that have symbols and are not mapped yet */
	struct buffer entries;
};

MUST_CHECK struct sonde_error *carried_symbols_init(struct carried_symbols *symbols,
						    const struct features *features);
void carried_symbols_free(struct carried_symbols *symbols);

/* Takes the record that the pipeline was given last. It may run the pipeline up to there. */
MUST_CHECK struct sonde_error *carried_symbols_follow(struct carried_symbols *symbols,
						      struct pipeline *pipeline,
						      const struct perf_event_header *record);
