/* Writes a struct deep_copy into a batch, where each of its parts passes for a record. */
#pragma once

#include <sonde/sample.h>

#include "abi/record.h"
#include "unwind/deep_copy.h"

enum {
	RECORD_FILLER = 127,			    /* a type that the pipeline passes over */
	SURE_STACK_ROOM = RECORD_MAX_SIZE - KiB(3), /* in a sample, beside its other fields */
};

/* That many pages must follow. The hints may be NULL. */
void deep_copy_begin(struct buffer *out, struct deep_hints *hints, enum deep_extent extent,
		     size_t count);

/* A whole copy. */
void deep_copy_put_pages(struct buffer *out, struct deep_hints *hints, enum deep_extent extent,
			 const struct deep_page *pages, size_t count);

/* The whole pages of a stack that starts at `sp`, which its first SURE_STACK_ROOM bytes lack. */
void deep_copy_put_rest(struct buffer *out, uint64_t sp, struct sonde_bytes stack);
