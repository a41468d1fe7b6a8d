/*
 * Readies a pipeline for another recording. It forgets all about processes, and keeps each module
 * that the recording would have found for itself, with its symbols and sites.
 */
#pragma once

#include "pipeline/replay/replay_pieces.h"

/* All zeroes is the start. */
struct restarts {
	const struct piece *last;
	uint64_t kernel; /* that the pipeline has, as in a piece */
};

MUST_CHECK struct sonde_error *restart_for(struct restarts *restarts, struct pipeline *pipeline,
					   const struct piece *piece);
