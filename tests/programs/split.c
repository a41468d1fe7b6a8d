/* Spends 300 ms of CPU time in heavy and 100 ms in light, in turns. */
#include <time.h>

#include "probe.h"

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
		for (int i = 0; i < 200000; i++)
			KEEP(i);
}

FUNCTION void heavy(void)
{
	spin(30000);
}

FUNCTION void light(void)
{
	spin(10000);
}

int main(void)
{
	for (int i = 0; i < 10; i++) {
		heavy();
		light();
	}
	return 0;
}
