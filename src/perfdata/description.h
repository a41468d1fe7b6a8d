/* What a recording says about itself, in its header or in records. */
#pragma once

#include "perfdata/auxtrace.h"
#include "perfdata/format.h"

/* All zeroes is an empty one. */
struct description {
	struct catalog catalog;
	struct features features;
	struct buffer kernel_symbols; /* the text of kallsyms, which simpleperf may carry */
	uint32_t trace_type;	      /* from AUXTRACE_INFO, */
	struct buffer trace_info;     /* and the words after it */
	struct trace_clock trace_clock;
	size_t unknown_features;
	bool is_unfinished, is_cut_short;

	struct buffer joined; /* the pieces so far of a record that simpleperf has split */
	unsigned revisions;   /* how often the events have been named anew */
	bool has_new_events;
};

/* Reads a file's events and features, and gives the section that has its records. */
MUST_CHECK struct sonde_error *description_read_file(struct description *description,
						     const struct file_header *header,
						     struct cursor file, struct section *records);

/* Whether description_read_record has a use for it. */
bool description_wants(const struct perf_event_header *record);

/* `payload` is what follows a TRACING_DATA record. */
MUST_CHECK struct sonde_error *description_read_record(struct description *description,
						       const struct perf_event_header *record,
						       struct cursor payload);

/* Once events and features have both been read, in whichever order. */
MUST_CHECK struct sonde_error *description_complete(struct description *description);
void description_free(struct description *description);
