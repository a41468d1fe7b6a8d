/*
 * usage: spin SCENE...
 * Spends CPU time under a known chain of calls, for each scene in turn. Link it with calls.c.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "calls.h"
#include "probe.h"

enum {
	SPIN_NS = 60000000,
	FEWEST_ROUNDS = 100,
	LEVELS = 1000,
};

static volatile sig_atomic_t was_handled;

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Calls nothing, so it needs no frame. */
FUNCTION void leaf(void)
{
	for (int i = 0; i < 200000; i++)
		KEEP(i);
}

FUNCTION void repeat(void)
{
	long end = cpu_time() + SPIN_NS;

	/* In a guest, CPU time also passes while the host runs something else. */
	for (int i = 0; i < FEWEST_ROUNDS || cpu_time() < end; i++)
		leaf();
}

FUNCTION void nothing(void)
{
	KEEP(0);
}

FUNCTION void once(void)
{
	outer(nothing);
	KEEP(0);
}

FUNCTION void plain(void)
{
	outer(repeat);
	KEEP(0);
}

FUNCTION void aligned(void)
{
	realigned(repeat, 100);
	KEEP(0);
}

FUNCTION void *in_thread(void *unused)
{
	touch_stack();
	outer(repeat);
	return unused;
}

FUNCTION void threaded(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		abort();
}

FUNCTION void handler(int signal)
{
	outer(repeat);
	was_handled = signal;
}

/* Another function without a frame: only the signal's context knows who called it. */
FUNCTION void interrupted(void)
{
	while (!was_handled)
		;
}

/* The timer counts only time in user mode, nearly all of which is spent in interrupted(). */
FUNCTION void signalled(void)
{
	was_handled = 0;
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 40000 }, NULL);
	interrupted();
	KEEP(0);
}

FUNCTION void in_vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 500000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void recurse(int levels)
{
	if (levels > 1)
		recurse(levels - 1);
	else
		repeat();
	KEEP(0);
}

FUNCTION void recursive(void)
{
	recurse(LEVELS);
	KEEP(0);
}

int main(int argc, char **argv)
{
	/* clang-format off */
#define SCENE(function) { #function, function }
	/* clang-format on */
	static const struct {
		const char *name;
		callback *play;
	} scenes[] = {
		SCENE(once),	  SCENE(plain),	  SCENE(aligned),   SCENE(threaded),
		SCENE(signalled), SCENE(in_vdso), SCENE(recursive),
	};

	touch_stack();
	for (int at = 1; at < argc; at++)
		for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
			if (strcmp(argv[at], scenes[i].name) == 0)
				scenes[i].play();
	return 0;
}
