/* All samples, summed by event and stack. Weights are periods. */
#pragma once

#include "analysis/call_tree.h"
#include "pipeline/item.h"

struct event_profile {
	uint64_t samples, period;
	struct call_tree tree;
};

/* All zeroes is an empty one. */
struct profile {
	VEC(struct event_profile)
	events; /* by catalog index; those after the last sampled are absent */
};

/* An item_sink. */
MUST_CHECK struct sonde_error *profile_add(void *profile, const struct item *item);
void profile_free(struct profile *profile);
