/*
 * A word at a fixed address. `-e mem:0x10000000:w` takes one sample at each write to it, however
 * the program was linked or loaded.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PROBE ((void *)0x10000000)

#define NOINLINE __attribute__((noinline))

/* Keeps its frame and its name: it is neither inlined nor replaced by a clone. */
#define FUNCTION static NOINLINE __attribute__((used))

/* Keeps a value alive up to here. After a call, it also keeps that from becoming a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#define TAKE_SAMPLE()                       \
	do {                                \
		*(volatile int *)PROBE = 1; \
		KEEP(0);                    \
	} while (0)

/* The kernel's copy of a stack stops at a page that was never touched. */
static inline void touch(volatile char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += 256)
		bytes[i] = 0;
}

FUNCTION void touch_stack(void)
{
	char stack[32768];

	touch(stack, sizeof stack);
}

static inline void map_probe(void)
{
	touch_stack();
	if (mmap(PROBE, 4096, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0) != PROBE)
		abort();
}
