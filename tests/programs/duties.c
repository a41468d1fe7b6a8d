/*
 * usage: duties DUTY...
 *
 * Does all the duties at once, each in a thread and a function of its name. Then prints a line
 * "DUTY NANOSECONDS" for each, with the CPU time that the kernel says it took.
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))
#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SHIFT (200 * MS)

static __thread volatile int calls; /* counted after each, so that none is a tail call */

static int64_t cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

CALLED static void compute(int steps)
{
	for (int i = 0; i < steps; i++)
		calls++;
}

CALLED static void burn(int64_t time)
{
	for (int64_t end = cpu_time() + time; cpu_time() < end;)
		compute(20000);
}

CALLED static void steady(void)
{
	burn(SHIFT);
	calls++;
}

CALLED static void bursts(void)
{
	while (cpu_time() < SHIFT / 2) {
		burn(200 * US);
		usleep(300);
	}
}

CALLED static void in_kernel(void)
{
	static char bytes[1 << 22];
	int fd = open("/dev/zero", O_RDONLY);

	while (cpu_time() < SHIFT)
		if (read(fd, bytes, sizeof bytes) != sizeof bytes)
			abort();
}

/* A system call every microsecond or two, which takes the lesser part of the time. */
CALLED static void chatty(void)
{
	while (cpu_time() < SHIFT) {
		for (int i = 0; i < 100; i++) {
			compute(4000);
			syscall(SYS_getppid);
		}
	}
}

CALLED static void brood(void)
{
	for (int i = 0; i < 100; i++) {
		pid_t child = fork();

		if (!child) {
			burn(1500 * US);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

CALLED static void descend(int levels)
{
	volatile char room[4096];

	for (size_t i = 0; i < sizeof room; i += 512)
		room[i] = 0;
	if (levels)
		descend(levels - 1);
	else
		burn(SHIFT / 4);
	calls++;
}

CALLED static void deep(void)
{
	descend(299);
	calls++;
}

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

/* Among many that never wake. */
CALLED static void late(void)
{
	pthread_t thread;
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	for (int i = 0; i < 1000; i++)
		pthread_create(&thread, &small, sleep_for_good, NULL);
	usleep(200000);
	burn(SHIFT);
	calls++;
}

static const struct duty {
	const char *name;
	void (*perform)(void);
} duties[] = {
	{ "steady", steady }, { "bursts", bursts }, { "in_kernel", in_kernel },
	{ "chatty", chatty }, { "brood", brood },   { "deep", deep },
	{ "late", late },     { NULL, NULL },
};

static int64_t time_of(struct timeval time)
{
	return time.tv_sec * 1000 * MS + time.tv_usec * US;
}

static void *perform(void *name)
{
	const struct duty *duty = duties;
	struct rusage children = { 0 };

	while (duty->name && strcmp(duty->name, name) != 0)
		duty++;
	if (!duty->name)
		exit(EXIT_FAILURE);
	pthread_setname_np(pthread_self(), name);
	duty->perform();
	if (duty->perform == brood)
		getrusage(RUSAGE_CHILDREN, &children);
	printf("%s %ld\n", duty->name,
	       cpu_time() + time_of(children.ru_utime) + time_of(children.ru_stime));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t *threads = alloca(argc * sizeof *threads);

	for (int i = 1; i < argc; i++)
		pthread_create(&threads[i], NULL, perform, argv[i]);
	for (int i = 1; i < argc; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
