/* Gives a sample its frames, from its call chain and its copy of the stack. */
#pragma once

#include "pipeline/item.h"
#include "process/describe.h"
#include "unwind/unwinder.h"

/* What a sample could address at its time. */
struct spaces {
	struct space *user, *kernel;
};

/* The user callers of a chain, and their frames. Both last as long as their batch. */
struct known_callers {
	const struct space *space;
	const uint64_t *chain_end;
	size_t frames_end, count;
};

/* One thread's means to do that. */
struct framer {
	const struct machine *machine;
	const struct arch *arch; /* NULL if copies of the stack are of no use */
	unsigned wants;
	bool chains_are_finished; /* by sonde's recorder: callers adjusted, and cuts marked */
	struct unwinder *unwinder;
	frame_list *frames;
	struct known_callers last; /* to be emptied when `frames` is set */
};

/*
 * Sets the item's leaf, depth and cut. Appends to framer->frames its stack, and then what is wanted
 * of its branches and its data.
 */
MUST_CHECK struct sonde_error *framer_add(struct framer *framer, struct spaces spaces,
					  struct item *item);

/* For the item that comes next, so that its copy of the stack is in the cache by then. */
void framer_prefetch(const struct framer *framer, const struct item *item);

/* Points the item at the frames that framer_add gave it, once they have stopped moving. */
void item_set_frames(struct item *item, struct frame *frames, unsigned wants);
void framer_free(struct framer *framer);

/*
 * For an item whose frames are named. Where libc has no frame pointers, every chain of them ends
 * in the function that called main or the thread's routine. None of the program is missing then.
 */
void forgive_start_code(struct item *item);
