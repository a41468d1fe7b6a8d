/*
 * usage: simulated_work MILLISECONDS [THREADS]
 * Spins in inner, under middle and outer. The simulated PMU says that it accesses `lines`.
 */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

_Alignas(64) volatile char lines[6 * 64] = { 1 };
static long milliseconds;

static long time_used(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void inner(void)
{
	for (int i = 0; i < 500000; i++)
		(void)lines[0];
}

static void middle(void)
{
	for (long start = time_used(); time_used() - start < milliseconds;)
		inner();
}

static void *outer(void *unused)
{
	middle();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[16];
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;

	milliseconds = strtol(argv[1], NULL, 10);
	for (long i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, outer, NULL);
	outer(NULL);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
