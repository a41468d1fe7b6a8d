/* What the formats that hold names share: the samples of one event, and writing the result. */
#pragma once

#include "analysis/interner.h"
#include "analysis/profile.h"
#include "output/export/export.h"
#include "output/labels.h"

struct export_task {
	pid_t pid, tid;
	char comm[COMM_SIZE];
};

struct export_span {
	uint64_t samples, first, last;
};

/* All zeroes, but for the job. */
struct export_samples {
	const struct export_job *job;
	struct labels labels;
	VEC(struct export_span) spans; /* by event */

	/* Of the event that is exported. */
	const struct catalog_event *event;
	struct export_span span;
	enum weighing weighing;
	uint64_t weighed; /* the periods that export_period has been given */

	/* These are filled unless the format has a sink of its own. */
	struct profile profile;
	struct interner tasks; /* by context */

	item_sink *sink;
	void *sink_context;
};

/* Runs the replay, and chooses the event. Until then, samples of others may be taken too. */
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

static inline const struct trie *export_stacks(const struct export_samples *samples)
{
	return &profile_of(&samples->profile, samples->event->index)->stacks;
}

/* The node of a frame's caller, or its context. A leaf replaces the frame that skidded from it. */
static inline uint32_t export_caller(const struct trie *stacks, const struct trie_node *node)
{
	const struct trie_node *parent = &stacks->nodes.items[node->parent];

	return is_bare_leaf(node) && !is_context(parent) ? parent->parent : node->parent;
}
