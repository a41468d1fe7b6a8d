/* The stack of a wait, kept from its start until its time has been written. */
#pragma once

#include "pipeline/item.h"
#include "process/space.h"

/* Its frames' functions last only as long as the item's that it was made of. */
struct wait_stack {
	uint64_t hash;
	struct stack_end end;
	size_t depth;
	struct frame frames[];
};

/* NULL if memory ran out. */
struct wait_stack *wait_stack_new(const struct item *item);
void wait_stack_free(struct wait_stack *stack);

/* Whether another file has been mapped over its code, so that readers would name it wrongly. */
bool wait_stack_is_outdated(const struct wait_stack *stack, const struct space *space);

/* A preemption comes from outside, so what counts is the program's code that it held up. */
void wait_stack_drop_kernel(struct wait_stack *stack);
