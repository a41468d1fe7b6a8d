/*
 * A recording as a series of files, for --switch-output. The current one has the name that the user
 * gave, and gets a timestamp after that when it is finished.
 */
#pragma once

#include "record/destination.h"
#include "record/options.h"
#include "record/store.h"

enum {
	RECORD_END_OF_FILE = 120, /* in the backlog alone */
};

/* All zeroes can be freed. */
struct rotation {
	const struct record_options *options;
	struct destination *destination;
	struct store *store;
	const struct sonde_sampler *sampler; /* NULL if the samples have another source */
	bool keeps_count;		     /* of the first event, to compare the samples with */

	uint64_t next_switch; /* the main thread's own: from the recording's start; or 0 */

	/* The worker's own. */
	VEC(char *) kept; /* the paths of finished files, oldest first, if only some are kept */
	uint64_t last_stamp, earlier_bytes;
	uint64_t begun_at, size_at_begin;
};

/* Refuses what cannot be a series. It passes options that ask for none. */
MUST_CHECK struct sonde_error *rotation_check(const struct record_options *options);

/* Once its first five members are set, and just before the destination is published. */
void rotation_begin(struct rotation *rotation);
void rotation_free(struct rotation *rotation);

/* For the main thread. True once for each time that a switch falls due. */
bool rotation_is_due(struct rotation *rotation, uint64_t elapsed);

static inline uint64_t rotation_time_left(const struct rotation *rotation, uint64_t elapsed)
{
	return rotation->next_switch ? rotation->next_switch - elapsed : UINT64_MAX;
}

/* Appends the record that tells the worker to switch. */
void rotation_put_end_of_file(struct buffer *out);

/* For the worker, between runs of the pipeline. */
bool rotation_is_full(const struct rotation *rotation);
MUST_CHECK struct sonde_error *rotation_switch(struct rotation *rotation);

/* Names the last file, once the store has finished it. */
MUST_CHECK struct sonde_error *rotation_end(struct rotation *rotation);
