/*
 * Where each thread's outermost frame lies, once a whole stack has shown it. The kernel copies on
 * past that point: the environment, or for most threads some other memory up to the full 64 KB.
 * The worker writes these hints and the main thread reads them, to leave those bytes in the ring.
 */
#pragma once

#include "base/base.h"

enum {
	STACK_ROOT_SLOTS = 4096,
};

/* All zeroes knows nothing. Each slot is one atomic word: the tid's upper bits, and the address. */
struct stack_roots {
	uint64_t slots[STACK_ROOT_SLOTS];
};

/* A root of 0 forgets the thread. */
void stack_roots_set(struct stack_roots *roots, pid_t tid, uint64_t root);

/* How much is worth keeping of a copy of `size` bytes that starts at `sp`. */
size_t stack_roots_trim(const struct stack_roots *roots, pid_t tid, uint64_t sp, size_t size);
