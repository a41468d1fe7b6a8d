/* The notes that let sonde name the samples of an exported perf.data on any machine. */
#pragma once

#include "pipeline/pipeline.h"

/* What has been written so far. All zeroes at first. */
struct export_notes {
	struct table modules; /* by number */
	size_t functions;
};

/* Appends notes of the functions that have been named since the last call, and of their modules. */
MUST_CHECK struct sonde_error *note_new_functions(struct buffer *out, struct export_notes *notes,
						  const struct namer *namer);

/* For many recordings. It replaces their own notes of quality, which number modules differently. */
MUST_CHECK struct sonde_error *note_joined_quality(struct buffer *out, struct export_notes *notes,
						   const struct quality *quality);
void export_notes_free(struct export_notes *notes);
