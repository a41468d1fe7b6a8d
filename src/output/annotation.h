/* Annotations as text, close to that of `perf annotate --stdio`, and as JSON. */
#pragma once

#include "analysis/annotation.h"
#include "output/annotation_source.h"
#include "output/json.h"
#include "output/labels.h"

enum cost_unit {
	COST_AS_PERCENT,
	COST_AS_SAMPLES,
	COST_AS_PERIOD,
};

struct annotation_style {
	enum cost_unit unit;
	bool is_global;	     /* percentages are of the recording, and not of the function */
	bool counts_samples; /* and they are of samples, and not of periods */
	bool omits_source, shows_bytes, lists_lines, has_full_paths;
};

struct annotation_printer {
	struct annotation_style style;
	const struct catalog *catalog;
	const struct hot_spots *hot;
	struct labels full, brief;
	struct source_finder sources;
};

MUST_CHECK struct sonde_error *put_annotation(struct buffer *out,
					      struct annotation_printer *printer,
					      const struct annotation *annotation);

/* The member "events" of the document, whose order all costs follow. */
void json_hot_events(struct json *json, struct annotation_printer *printer);
MUST_CHECK struct sonde_error *json_annotation(struct json *json,
					       struct annotation_printer *printer,
					       const struct annotation *annotation);

/* As in "main+0x1f" or "*malloc". It adds nothing for a target that is not known. */
void put_target(struct buffer *out, struct labels *labels, const struct target *target);

static inline struct label label_of_hot_event(struct annotation_printer *printer, size_t event)
{
	return label_of_event(
		&printer->full,
		&printer->catalog->events.items[printer->hot->events.items[event].index]);
}

static inline void annotation_printer_free(struct annotation_printer *printer)
{
	labels_free(&printer->full);
	labels_free(&printer->brief);
	source_finder_free(&printer->sources);
}
