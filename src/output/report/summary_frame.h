/* What all summaries have: a title, a share of the screen for each event, and the trust lines. */
#pragma once

#include "output/report/summary.h"

enum {
	HEADING_ROWS = 2, /* a blank line and a title, for an event and for each table */
	FEWEST_ROWS = 2,  /* of a table */
};

/* It has `rows` below the event's heading. */
typedef struct sonde_error *event_summarizer(void *context, const struct catalog_event *event,
					     size_t rows);

/* Calls `put_event` for every event, of which `sampled` have something to show. */
MUST_CHECK struct sonde_error *put_summary_frame(struct buffer *out, const struct replay *replay,
						 struct screen screen, size_t sampled,
						 event_summarizer *put_event, void *context);
