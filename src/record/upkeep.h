/* Keeps a recorder's memory and descriptors level, however long it runs. */
#pragma once

#include "record/store.h"

/* All zeroes is the start. */
struct upkeep {
	uint64_t tidied_at, counted_at;
	size_t modules_seen, modules_kept; /* after the last tidying, and the last pruning */
};

/* Between runs of the pipeline. Most calls find that nothing is due. */
MUST_CHECK struct sonde_error *upkeep_run(struct upkeep *upkeep, struct store *store);
