/*
 * Keeps other cgroups' processes out of a recording. The recorder follows all processes, as any may
 * be moved into the cgroup without a record of that. But the file learns of one only when it is
 * first sampled, and so shows itself to be a member.
 */
#pragma once

#include "record/introduction.h"

/* All zeroes is the start. */
struct members {
	struct table processes, threads; /* to the number of their process's introduction */
	uint64_t introductions;
};

/* Tells whether the item belongs in the file, and introduces its task first if need be. */
MUST_CHECK struct sonde_error *members_admit(struct members *members, struct pipeline *pipeline,
					     const struct item *item,
					     const struct introduction *introduction,
					     bool *is_admitted);

/* Forgets the tasks that the machine has forgotten. */
void members_tidy(struct members *members, const struct machine *machine);
void members_free(struct members *members);
