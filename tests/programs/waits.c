/*
 * Waits in known places: waits STEP [NUMBER]. At its end it prints, for each place, the nanoseconds
 * that it has measured there, as "NAME TIME" lines.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PLACE __attribute__((noinline)) static void
#define MS 1000000L

enum {
	WORK,
	NAP,
	QUICK,
	SLOW,
	LEFT,
	RIGHT,
	LIFE,
	PLACES
};

static const char *const names[] = { "work", "nap", "quick", "slow", "left", "right", "life" };
static long spent[PLACES];
static int there[2], back[2];

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

#define TIMED(place, ...)                                      \
	do {                                                   \
		long start_ = now(CLOCK_MONOTONIC);            \
		__VA_ARGS__;                                   \
		spent[place] += now(CLOCK_MONOTONIC) - start_; \
	} while (0)

#define SLEEP(ns) nanosleep(&(struct timespec){ (ns) / (1000 * MS), (ns) % (1000 * MS) }, NULL)

static inline __attribute__((always_inline)) void spin(long ns)
{
	for (long end = now(CLOCK_MONOTONIC) + ns; now(CLOCK_MONOTONIC) < end;)
		for (volatile int i = 0; i < 2000; i++)
			continue;
}

PLACE work(long ns)
{
	TIMED(WORK, spin(ns));
}

PLACE nap(long ns)
{
	TIMED(NAP, SLEEP(ns));
}

PLACE quick(void)
{
	TIMED(QUICK, SLEEP(20000));
}

PLACE slow(void)
{
	TIMED(SLOW, SLEEP(200000));
}

static inline __attribute__((always_inline)) void round_trip(void)
{
	char byte = 0;

	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		abort();
}

PLACE left(void)
{
	TIMED(LEFT, round_trip());
}

PLACE right(void)
{
	TIMED(RIGHT, round_trip());
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

/* Two short waits in turn, as fast as they go, and one long sleep among them. */
static void ping_pong(long ms)
{
	pthread_t thread;
	long trips = 0;

	if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
		abort();
	for (int half = 0; half < 2; half++) {
		for (long end = now(CLOCK_MONOTONIC) + ms * MS / 2; now(CLOCK_MONOTONIC) < end;) {
			left();
			right();
			trips += 2;
		}
		if (!half)
			nap(100 * MS);
	}
	close(there[1]);
	pthread_join(thread, NULL);
	printf("trips %ld\n", trips);
}

static void *compete(void *ns)
{
	spin((long)ns);
	return NULL;
}

/* Two threads on one CPU. */
static void crowd(long ms)
{
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof one, &one) ||
	    pthread_create(&thread, NULL, compete, (void *)(ms * MS)))
		abort();

	long before = now(CLOCK_THREAD_CPUTIME_ID);

	work(ms * MS);
	printf("cpu %ld\n", now(CLOCK_THREAD_CPUTIME_ID) - before);
	pthread_join(thread, NULL);
}

static void *blink(void *unused)
{
	work(MS / 5);
	return unused;
}

/* Threads that end before their first sample. */
static void blinks(long count)
{
	for (pthread_t thread; count--; pthread_join(thread, NULL))
		if (pthread_create(&thread, NULL, blink, NULL))
			abort();
}

static void *exec_anew(void *program)
{
	nap(50 * MS);
	execl(program, program, "nap", "100", NULL);
	abort();
}

/* Until its input has a line. */
PLACE await_line(void)
{
	puts("ready 0");
	fflush(stdout);
	getchar();
	__asm__ volatile("");
}

static void run(const char *step, long number, char *program)
{
	pthread_t thread;

	if (!strcmp(step, "turns"))
		while (number--)
			work(20 * MS), nap(60 * MS);
	else if (!strcmp(step, "alternate"))
		while (number--)
			quick(), slow();
	else if (!strcmp(step, "ping-pong"))
		ping_pong(number);
	else if (!strcmp(step, "crowd"))
		crowd(number);
	else if (!strcmp(step, "blinks"))
		blinks(number);
	else if (!strcmp(step, "nap"))
		nap(number * MS);
	else if (!strcmp(step, "exec") && !pthread_create(&thread, NULL, exec_anew, program))
		pause();
	else
		await_line();
}

int main(int argc, char **argv)
{
	TIMED(LIFE,
	      run(argc > 1 ? argv[1] : "", argc > 2 ? strtol(argv[2], NULL, 10) : 0, argv[0]));
	for (int place = 0; place < PLACES; place++)
		printf("%s %ld\n", names[place], spent[place]);
	printf("tid %ld\n", syscall(SYS_gettid));
	return 0;
}
