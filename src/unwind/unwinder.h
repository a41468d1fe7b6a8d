/*
 * Walks a sample's copy of the user stack. Each thread needs its own unwinder; they share modules.
 * Rules are cached by module and offset, so all processes share them and no mapping flushes them.
 */
#pragma once

#include <sonde/sample.h>

#include "unwind/deep_walk.h"
#include "unwind/rule.h"
#include "unwind/stack.h"

struct unwinder;

struct unwind_input {
	const struct space *space;
	struct module *unmapped;
	struct sonde_registers registers;
	uint64_t register_mask;
	struct sonde_bytes stack;
	size_t stack_limit; /* the most that the kernel would have copied */
	bool stack_dropped;
	bool has_only_sp;	/* and the pc, of all its registers */
	struct deep_walk *deep; /* may be NULL */
};

MUST_CHECK struct sonde_error *unwinder_new(const struct arch *arch, struct unwinder **unwinder);
void unwinder_free(struct unwinder *unwinder);

/* Whether its CFI says that the frame has no caller. */
MUST_CHECK struct sonde_error *unwinder_is_outermost(struct unwinder *unwinder,
						     const struct frame *frame, bool *is);

/* Starts to fetch the parts of a copy that a walk will most likely read. */
void unwinder_prefetch(const struct unwinder *unwinder, uint64_t sp, struct sonde_bytes copy);

/* Appends the frames, leaf first: without a deep copy, at most two more than the copy has words. */
MUST_CHECK struct sonde_error *unwind(struct unwinder *unwinder, const struct unwind_input *input,
				      frame_list *frames, struct stack_end *end);
