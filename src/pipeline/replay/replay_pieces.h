/* Pieces are the recordings of one profile: what each is like, their order, and one clock. */
#pragma once

#include "pipeline/replay/replay.h"
#include "process/namesakes.h"

struct piece {
	const char *path;
	struct sonde_error *fault; /* why it cannot be read */
	uint64_t size;
	struct catalog events;
	struct buffer build_ids; /* as its header lists them */

	bool by_sonde, uses_kernel;

	/* Hashes, or 0 if the recording does not tell. */
	uint64_t host;
	uint64_t system; /* the release and the CPU, which lay out raw samples */
	uint64_t kernel; /* the build, and the address that it had */

	uint64_t first, last; /* the times of its samples, or 0 */
	int64_t clock;	      /* its id, or -1 for perf's own */
	bool tells_wall_time; /* else the offset is estimated by the file's time of change */
	uint64_t wall_offset;
	uint64_t host_start; /* by the wall clock, of all pieces from its host */
};

struct pieces {
	const struct buffer *paths; /* of all files, also those that cannot be read */
	bool any_owner;
	VEC(struct piece) all; /* those of a host together, and in the order of time */
	struct buffer label;
	size_t sampled;	      /* how many have given samples */
	struct buffer damage; /* of the first that has any, with its path */
	size_t damaged, first_damage_size;

	struct namesakes namesakes;
	VEC(struct catalog_event *) variants; /* of the profile's events, with a piece's attr */
};

/* Looks into each file. At least one must be readable. */
MUST_CHECK struct sonde_error *pieces_survey(struct pieces *pieces);

/* Takes out those that have a fault. It fails if one is not dispensable, or if none is left. */
MUST_CHECK struct sonde_error *pieces_drop_faulty(struct pieces *pieces);
void pieces_free(struct pieces *pieces);

/* Whether the rest can do without a file that fails so: it is empty, damaged or gone. */
bool is_dispensable(const struct sonde_error *fault);
void pieces_note_damage(struct pieces *pieces, const char *path, const char *damage);

/* perf gives the sums of its off-CPU waits a time near UINT64_MAX. */
static inline bool is_true_time(uint64_t time)
{
	return time && time <= INT64_MAX;
}

/* For two of a piece's hashes. */
static inline bool may_be_same(uint64_t a, uint64_t b)
{
	return !a || !b || a == b;
}

static inline uint64_t wall_time_of(const struct piece *piece, uint64_t time)
{
	return time + piece->wall_offset;
}

/* From a piece's times to those of the profile. It may wrap. */
static inline uint64_t shift_of(const struct pieces *pieces, const struct piece *piece)
{
	return piece->wall_offset - pieces->all.items->wall_offset;
}
