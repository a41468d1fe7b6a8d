/*
 * Waiting time, for --off-cpu. The main thread learns of every switch and of some stacks, and
 * passes them on as news. On the worker, the ledger turns those into samples of the waits' events.
 *
 * A recording without --off-cpu has NULL for this, which all but waits_open accept.
 */
#pragma once

#include "record/backlog.h"
#include "record/rings.h"

struct waits;

/* Before the recorder's own rings take the locked memory. Close it even if this fails. */
MUST_CHECK struct sonde_error *waits_open(const struct record_options *options,
					  const struct sonde_sampler_options *settings,
					  const target_list *targets, struct backlog *backlog,
					  struct waits **waits);

/* Once the worker has ended. */
void waits_close(struct waits *waits);

/* Adds the events of blocked and of preempted time, after the recorder's own. */
MUST_CHECK struct sonde_error *waits_describe(struct waits *waits, struct catalog *catalog);

/* Puts the ledger in front of the pipeline's sink, before the worker starts. */
void waits_keep_ledger(struct waits *waits, struct pipeline *pipeline);

/* Also for a command that starts sampling by its exec. Turning it off ends the open waits. */
void waits_set_sampling(struct waits *waits, bool is_on);

/* Adds to the backlog's round. It is due at least each waits_latency. */
void waits_copy(struct waits *waits);
uint64_t waits_latency(const struct waits *waits);
