/* What sonde adds to perf.data, in records that perf skips. docs/file-format.md has the layouts. */
#pragma once

#include "binary/jit_code.h"
#include "pipeline/quality.h"
#include "process/namer.h"

void note_put_start(struct buffer *out, const struct quality *quality);
void note_put_module(struct buffer *out, const struct module *module);
void note_put_function(struct buffer *out, const struct function *function);
void note_put_quality(struct buffer *out, const struct quality *quality);

/* JIT code of the process that forked or exec'd at the time `since`. */
struct jit_note {
	pid_t pid;
	uint64_t since;
	struct jit_code code;
};

void note_put_jit(struct buffer *out, const struct jit_note *note);

/* False unless the record is such a note, and a sound one. The note points into it. */
bool note_take_jit(const struct perf_event_header *record, struct jit_note *note);

/* What the notes of a recording have said so far. All zeroes is the start. */
struct notes {
	bool by_sonde;
	struct table modules; /* by the recorder's numbers */
	struct cut_tally cuts[CUT_CAUSES];
};

/* Passes over records of this type that are not ours, and kinds that it does not know. */
MUST_CHECK struct sonde_error *notes_read(struct notes *notes,
					  const struct perf_event_header *record,
					  struct namer *namer, struct quality *quality);

/* A chain shows only that it is cut. This sorts those cuts by the causes that the notes give. */
void notes_explain_cuts(const struct notes *notes, struct quality *quality);

void notes_free(struct notes *notes);
