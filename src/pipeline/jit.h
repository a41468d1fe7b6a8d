/* Names for code that is made at run time. */
#pragma once

#include "pipeline/item.h"
#include "process/namer.h"

/* All zeroes, but for the namer. */
struct jit {
	struct namer *namer;
};

/* Takes each record that is not a sample, in time order, after the machine has. */
MUST_CHECK struct sonde_error *jit_follow(struct jit *jit, const struct item *item);

/*
 * For a sample's frame in a MODULE_ANONYMOUS. It moves the frame to a module and an offset that
 * stand for the code that was there at the time, if that is known.
 */
MUST_CHECK struct sonde_error *jit_locate(struct jit *jit, const struct item *item,
					  struct frame *frame);
void jit_free(struct jit *jit);
