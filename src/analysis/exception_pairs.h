/* Finds the return of each exception, with a stack of the open ones for each queue and thread. */
#pragma once

#include "analysis/exceptions.h"

/* All zeroes, but for the sink and its context. */
struct pairer {
	occurrence_sink *sink;
	void *context;

	struct table queues;  /* by number */
	struct table homes;   /* by tid: the stack on which the thread last left user space */
	uint64_t step;	      /* counts the items */
	uint64_t latest_loss; /* the step at which any queue last lost trace */
};

/* Takes each branch and gap, in order. */
MUST_CHECK struct sonde_error *pairer_follow(struct pairer *pairer, const struct item *item);

/* Call this next if the branch enters an exception. One without a site is not passed on. */
MUST_CHECK struct sonde_error *pairer_enter(struct pairer *pairer, const struct item *item,
					    const struct occurrence *occurrence);

/* Passes on those that are still open. */
MUST_CHECK struct sonde_error *pairer_finish(struct pairer *pairer);
void pairer_free(struct pairer *pairer);
