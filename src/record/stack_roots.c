#include "record/stack_roots.h"

enum {
	ADDRESS_BITS = 48,
};

static uint64_t tag_of(pid_t tid)
{
	return (uint64_t)((uint32_t)tid / STACK_ROOT_SLOTS) << ADDRESS_BITS;
}

void stack_roots_set(struct stack_roots *roots, pid_t tid, uint64_t root)
{
	__atomic_store_n(&roots->slots[(uint32_t)tid % STACK_ROOT_SLOTS],
			 root < BIT(ADDRESS_BITS) ? tag_of(tid) | root : 0, __ATOMIC_RELAXED);
}

size_t stack_roots_trim(const struct stack_roots *roots, pid_t tid, uint64_t sp, size_t size)
{
	/* Another thread's tag leaves bits set that put the root far beyond the copy. */
	uint64_t root =
		tag_of(tid) ^
		__atomic_load_n(&roots->slots[(uint32_t)tid % STACK_ROOT_SLOTS], __ATOMIC_RELAXED);

	return root > sp ? MIN(size, root - sp) : size;
}
