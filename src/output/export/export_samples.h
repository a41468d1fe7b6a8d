/* What the formats that hold names share: the samples of one event, and writing the result. */
#pragma once

#include "output/export/export.h"
#include "output/labels.h"

struct export_task {
	pid_t pid, tid;
	char comm[COMM_SIZE];
};

struct export_span {
	uint64_t samples, first, last;
};

/* All zeroes, but for the first three. */
struct export_samples {
	const struct export_job *job;
	item_sink *sink;
	void *sink_context;

	struct labels labels;
	VEC(struct export_span) spans; /* by event */

	/* Of the event that is exported. */
	const struct catalog_event *event;
	struct export_span span;
	enum weighing weighing;
	uint64_t weighed; /* the periods that export_period has been given */
};

/* Runs the replay, and chooses the event. So the sink may get samples of others too. */
MUST_CHECK struct sonde_error *export_samples_read(struct export_samples *samples, unsigned wants);
void export_samples_free(struct export_samples *samples);

/* When the first sample was taken, by the wall clock; 0 if that is not known. */
uint64_t export_wall_time(const struct export_samples *samples);

/* Writes the buffer, and empties it. A gzipped file must be written all at once. */
MUST_CHECK struct sonde_error *export_write(const struct export_job *job, struct buffer *bytes);

/* In the unit of the weighing. Call it once for each stack. */
static inline uint64_t export_period(struct export_samples *samples, uint64_t period)
{
	return samples->weighing == WEIGH_WALL ? next_microseconds(&samples->weighed, period)
					       : period;
}
