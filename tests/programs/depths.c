/*
 * depths WHERE HOW SIZE ROUNDS SPINS
 *
 * Goes deep by two paths in turn, which leave the same stack pointer and differ only far above it.
 * Each has its own leaf, so a stack with the other's bytes would show. A leaf writes to the probe,
 * and then spins, or if SPINS is negative sleeps for that many microseconds.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "probe.h"

typedef void leaf(void);

static size_t size;
static long rounds, spins;
static void (*descend)(leaf *bottom);

static inline __attribute__((always_inline)) void work(void)
{
	TAKE_SAMPLE();
	if (spins < 0)
		usleep((useconds_t)-spins);
	for (long i = 0; i < spins; i++)
		KEEP(0);
}

FUNCTION void left_leaf(void)
{
	work();
}

FUNCTION void right_leaf(void)
{
	work();
}

FUNCTION void written(leaf *bottom)
{
	char *buffer = alloca(size);

	touch(buffer, size);
	bottom();
	KEEP(buffer);
}

FUNCTION void untouched(leaf *bottom)
{
	char *buffer = alloca(size);

	bottom();
	KEEP(buffer);
}

FUNCTION void level(leaf *bottom, size_t left) /* NOLINT(misc-no-recursion) */
{
	char buffer[1024];

	KEEP(buffer);
	if (left > 1)
		level(bottom, left - 1);
	else
		bottom();
	KEEP(buffer);
}

FUNCTION void thin_level(leaf *bottom, size_t left) /* NOLINT(misc-no-recursion) */
{
	if (left > 1)
		thin_level(bottom, left - 1);
	else
		bottom();
	KEEP(0);
}

FUNCTION void levels(leaf *bottom)
{
	level(bottom, size);
	KEEP(0);
}

FUNCTION void thin_levels(leaf *bottom)
{
	thin_level(bottom, size);
	KEEP(0);
}

FUNCTION void left(void)
{
	descend(left_leaf);
	KEEP(0);
}

FUNCTION void right(void)
{
	descend(right_leaf);
	KEEP(0);
}

FUNCTION void alternate(void)
{
	for (long i = 0; i < rounds; i++) {
		left();
		right();
	}
	KEEP(0);
}

/* None maps or unmaps a stack while another is sampled, which would hide that one's bounds. */
static void *in_thread(void *barrier)
{
	pthread_barrier_wait(barrier);
	alternate();
	pthread_barrier_wait(barrier);
	return NULL;
}

static void in_threads(void)
{
	pthread_t threads[3];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, in_thread, &barrier);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

/* Its stack is a small part of a large mapping. */
static void in_coroutine(void)
{
	static ucontext_t caller, callee;
	static char heap[16 << 20];

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = heap, .ss_size = 1 << 20 };
	callee.uc_link = &caller;
	makecontext(&callee, alternate, 0);
	swapcontext(&caller, &callee);
}

int main(int argc, char **argv)
{
	if (argc != 6)
		return 2;
	map_probe();
	descend = !strcmp(argv[2], "written")	  ? written
		  : !strcmp(argv[2], "untouched") ? untouched
		  : !strcmp(argv[2], "levels")	  ? levels
						  : thin_levels;
	size = strtoul(argv[3], NULL, 0);
	rounds = strtol(argv[4], NULL, 0);
	spins = strtol(argv[5], NULL, 0);
	if (!strcmp(argv[1], "forks"))
		fork();
	if (!strcmp(argv[1], "threads"))
		in_threads();
	else if (!strcmp(argv[1], "coroutine"))
		in_coroutine();
	else
		alternate();
	wait(NULL);
	return 0;
}
