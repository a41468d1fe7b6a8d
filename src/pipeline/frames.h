/* Gives a sample its frames, from its call chain and its copy of the stack. */
#pragma once

#include "pipeline/item.h"
#include "process/machine.h"
#include "unwind/unwinder.h"

/* One thread's means to do that. */
struct framer {
	const struct machine *machine;
	const struct arch *arch; /* NULL if copies of the stack are of no use */
	bool wants_stacks;
	bool chains_are_finished; /* by sonde's recorder: callers adjusted, and cuts marked */
	struct unwinder *unwinder;
	frame_list frames;
};

/* Appends to framer->frames, and sets the item's leaf, depth and cut. */
MUST_CHECK struct sonde_error *framer_add(struct framer *framer, const struct space *space,
					  struct item *item);
void framer_free(struct framer *framer);

/*
 * For an item whose frames are named. Where libc has no frame pointers, every chain of them ends
 * in the function that called main or the thread's routine. None of the program is missing then.
 */
void forgive_start_code(struct item *item);
