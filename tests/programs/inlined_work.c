/* Spends its time in functions that are inlined two deep, and writes to `total`. */
#include <stdlib.h>

volatile unsigned long total;

static inline __attribute__((always_inline)) void innermost(unsigned long step)
{
	total += step * step;
}

static inline __attribute__((always_inline)) void middle(unsigned long rounds)
{
	for (unsigned long step = 0; step < rounds; step++)
		innermost(step);
}

__attribute__((noinline)) void work(unsigned long rounds)
{
	middle(rounds);
}

static inline __attribute__((always_inline)) void caller(unsigned long rounds)
{
	work(rounds);
	total++;
}

int main(int argc, char **argv)
{
	caller(argc > 1 ? strtoul(argv[1], NULL, 0) : 20000000);
	return 0;
}
