/*
 * Five functions with fixed work, which take turns for about three seconds. The first has about a
 * third of the time. usage: five_jobs TURNS PERCENT, where PERCENT scales the first one's work.
 */
#include <stdlib.h>

#define JOB __attribute__((noinline)) static void

enum {
	MILLION = 1000000,
	CELLS = 1 << 14,
};

static volatile unsigned long sink;

JOB multiply(long steps)
{
	unsigned long x = sink;

	while (steps--)
		x = x * 6364136223846793005U + 1 + (x >> 7);
	sink = x;
}

JOB divide(long steps)
{
	unsigned long x = sink | 1;

	while (steps--)
		x = x / (unsigned long)(steps | 3) + 0x123456789abc;
	sink = x;
}

JOB walk(long steps)
{
	static unsigned cells[CELLS];
	unsigned x = (unsigned)sink;

	while (steps--)
		x = cells[x % CELLS] += x * 31 + (unsigned)steps;
	sink = x;
}

JOB decay(long steps)
{
	double x = (double)(sink & 7);

	while (steps--)
		x = x * 0.999 + 1;
	sink = (unsigned long)x;
}

JOB branch(long steps)
{
	unsigned x = (unsigned)sink | 1;

	while (steps--) {
		x ^= x << 13;
		x ^= x >> 17;
		x ^= x << 5;
		if (x & 1)
			sink++;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long turns = strtol(argv[1], NULL, 10), percent = strtol(argv[2], NULL, 10);

	for (long turn = 0; turn < turns; turn++) {
		multiply(7L * MILLION * percent / turns);
		divide(110L * MILLION / turns);
		walk(130L * MILLION / turns);
		decay(300L * MILLION / turns);
		branch(70L * MILLION / turns);
	}
	return 0;
}
