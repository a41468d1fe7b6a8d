/* Keeps a recorder's memory and descriptors level, however long it runs. */
#pragma once

#include "record/store.h"

/* All zeroes is the start. */
struct upkeep {
	uint64_t turns;
	size_t modules_kept; /* by the last pruning */
};

/* Every few seconds, between runs of the pipeline. */
MUST_CHECK struct sonde_error *upkeep_run(struct upkeep *upkeep, struct store *store);
