/* A walk's use of a deep copy. */
#pragma once

#include "unwind/deep_copy.h"
#include "unwind/stack.h"

/* Starts as all zeroes but for the copy. */
struct deep_walk {
	const struct deep_copy *copy;
	const struct deep_page *page; /* that was last read */
	bool was_needed;
	struct stack_word last_return;
	struct frame_bounds largest; /* of the frames so far */
};

bool deep_read(struct deep_walk *walk, uint64_t address, size_t size, uint64_t *value);

/* For each return address that is found in the stack, in turn. */
void deep_note_return(struct deep_walk *walk, struct stack_word word);

/* Why the copy lacks that address, or `otherwise` if it was not meant to have it. */
enum cut_cause deep_cause_of_miss(const struct deep_copy *copy, uint64_t sp, uint64_t address,
				  enum cut_cause otherwise);
