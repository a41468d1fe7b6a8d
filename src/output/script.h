/* One block of text for each sample, as perf prints it, or one line of JSON. */
#pragma once

#include "output/fields.h"
#include "output/labels.h"
#include "pipeline/replay.h"

struct script_options {
	struct field_choice fields;
	bool hide_stacks;
	size_t max_stack;
	bool nanoseconds;
	bool shows_switches;
	bool as_json;
};

/* All zeroes, but for the first two members. */
struct script {
	struct script_options options;
	const struct replay *replay;

	struct buffer out;
	struct labels labels;
	VEC(unsigned) fields; /* by event; 0 until its first sample */
	int event_width;
};

/* An item_sink, which prints to standard output. */
MUST_CHECK struct sonde_error *script_add(void *script, const struct item *item);
MUST_CHECK struct sonde_error *script_flush(struct script *script);
void script_free(struct script *script);
