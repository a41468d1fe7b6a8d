/*
 * usage: chores STEP[=N]...
 *
 * Takes each step in turn, and prints one line of JSON about it. A step that causes events causes
 * exactly N of them, in a function that does nothing else. The table at the end lists the steps.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Aligned so that each lies in one page. */
#define KNOWN_FUNCTION __attribute__((noinline, aligned(256)))

enum {
	NS_PER_MS = 1000000,
	CHURN_SLICE = 300000, /* ns, well under the default period */
	MAX_THREADS = 1000,
	STARTERS = 4,
};

/* The tests look for these by name. */
volatile long watched;
void touch_pages(volatile char *pages, long count, long page_size);
void write_watched(void);
long read_watched(void);
long long burn(long long duration);

static char **next_step;
static cpu_set_t allowed_cpus;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t threads[MAX_THREADS];
static long threads_started, thread_count;
static int stop_starting;

static void *take_steps(void *unused);

static void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000LL * NS_PER_MS + time.tv_nsec;
}

static void tell(const char *step, long long value)
{
	printf("{\"step\":\"%s\",\"pid\":%d,\"tid\":%ld,\"value\":%lld}\n", step, getpid(),
	       syscall(SYS_gettid), value);
	fflush(stdout);
}

KNOWN_FUNCTION void touch_pages(volatile char *pages, long count, long page_size)
{
	for (long i = 0; i < count; i++)
		pages[i * page_size] = 1;
}

KNOWN_FUNCTION void write_watched(void)
{
	watched = 1;
}

KNOWN_FUNCTION long read_watched(void)
{
	return watched;
}

/* Returns the CPU time that it took. */
KNOWN_FUNCTION long long burn(long long duration)
{
	long long start = now(CLOCK_THREAD_CPUTIME_ID), taken;

	do {
		for (volatile int i = 0; i < 50000; i++)
			continue;
		taken = now(CLOCK_THREAD_CPUTIME_ID) - start;
	} while (taken < duration);
	return taken;
}

static void step_touch(long count)
{
	long page_size = getpagesize();
	char *pages = mmap(NULL, count * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(pages != MAP_FAILED, "mmap");
	madvise(pages, count * page_size, MADV_NOHUGEPAGE);
	/* Takes the fault on its code here, where it does not count. */
	(void)*(volatile const char *)(uintptr_t)touch_pages;
	touch_pages(pages, count, page_size);
	munmap(pages, count * page_size);
	tell("touch", (long long)(uintptr_t)pages);
}

static void step_write(long count)
{
	for (long i = 0; i < count; i++)
		write_watched();
	tell("write", count);
}

static void step_read(long count)
{
	for (long i = 0; i < count; i++)
		read_watched();
	tell("read", count);
}

static void step_getppid(long count)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
	tell("getppid", count);
}

static void step_burn(long ms)
{
	tell("burn", burn(ms * NS_PER_MS));
}

static void run_idle_child(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
}

static void step_brood(long count)
{
	for (long i = 0; i < count; i++) {
		syscall(SYS_getppid);
		run_idle_child();
	}
	tell("brood", count);
}

static void step_churn(long ms)
{
	long long taken = 0;

	while (taken < ms * NS_PER_MS) {
		taken += burn(CHURN_SLICE);
		run_idle_child();
	}
	tell("churn", taken);
}

static void step_clock(long clock)
{
	tell("clock", now((clockid_t)clock));
}

static void step_pin(long index)
{
	cpu_set_t set;
	int cpu = -1;

	for (index %= CPU_COUNT(&allowed_cpus); index >= 0;) {
		cpu++;
		index -= CPU_ISSET(cpu, &allowed_cpus);
	}
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(sched_setaffinity(0, sizeof set, &set) == 0, "sched_setaffinity");
	tell("pin", cpu);
}

static void step_pause(long label)
{
	char byte;

	tell("pause", label);
	require(read(STDIN_FILENO, &byte, 1) >= 0, "read");
}

static void step_listen(long last)
{
	sigset_t all;
	int number = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	tell("listen", last);
	while (number != last && sigwait(&all, &number) == 0)
		tell("signal", number);
}

static void step_thread(long unused)
{
	pthread_t thread;

	(void)unused;
	require(pthread_create(&thread, NULL, take_steps, NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
}

static void step_fork(long unused)
{
	pid_t child = fork();
	int status = 0;

	(void)unused;
	if (child == 0)
		return;
	require(child > 0 && waitpid(child, &status, 0) == child, "fork");
	exit(status != 0);
}

static void step_exec(long unused)
{
	static char name[] = "chores";

	(void)unused;
	next_step[-1] = name;
	execv("/proc/self/exe", next_step - 1);
	require(0, "execv");
}

static void *touch_after_gate(void *unused)
{
	pthread_rwlock_rdlock(&gate);
	pthread_rwlock_unlock(&gate);
	/* Events are opened for each CPU, so the threads spread over all of them. */
	step_pin(syscall(SYS_gettid));
	step_touch(1);
	return unused;
}

static void start_waiter(void)
{
	long index = __atomic_fetch_add(&threads_started, 1, __ATOMIC_RELAXED);
	pthread_attr_t attr;

	if (index >= MAX_THREADS)
		return;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 256 << 10);
	require(pthread_create(&threads[index], &attr, touch_after_gate, NULL) == 0,
		"pthread_create");
	pthread_attr_destroy(&attr);
	__atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED);
}

static void release_waiters(void)
{
	pthread_rwlock_unlock(&gate);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
}

static void step_crowd(long count)
{
	pthread_rwlock_wrlock(&gate);
	for (long i = 0; i < count; i++)
		start_waiter();
	step_pause(0);
	release_waiters();
}

static void *keep_starting(void *interval)
{
	while (!__atomic_load_n(&stop_starting, __ATOMIC_RELAXED)) {
		start_waiter();
		usleep((useconds_t)(long)interval);
	}
	return NULL;
}

static void step_grow(long interval)
{
	pthread_t starters[STARTERS];

	pthread_rwlock_wrlock(&gate);
	for (int i = 0; i < STARTERS; i++)
		require(pthread_create(&starters[i], NULL, keep_starting, (void *)interval) == 0,
			"pthread_create");
	step_pause(0);
	__atomic_store_n(&stop_starting, 1, __ATOMIC_RELAXED);
	for (int i = 0; i < STARTERS; i++)
		pthread_join(starters[i], NULL);
	release_waiters();
}

static const struct step {
	const char *name;
	void (*take)(long);
} steps[] = {
	{ "touch", step_touch },     /* faults on N pages; tells the address of the first */
	{ "write", step_write },     /* writes `watched` N times */
	{ "read", step_read },	     /* reads it N times */
	{ "getppid", step_getppid }, /* makes that system call N times */
	{ "brood", step_brood },     /* the same, with a short-lived child after each */
	{ "burn", step_burn },	     /* uses N ms of CPU time; tells how many ns it was */
	{ "churn", step_churn },     /* the same, in slices between short-lived children */
	{ "clock", step_clock },     /* tells the time on clock N */
	{ "pin", step_pin },	     /* stays on the Nth of its CPUs; tells which that is */
	{ "pause", step_pause },     /* waits for one byte of input, or its end */
	{ "listen", step_listen },   /* tells of each signal, until signal N */
	{ "thread", step_thread },   /* leaves the other steps to a new thread, */
	{ "fork", step_fork },	     /* to a child, */
	{ "exec", step_exec },	     /* or to a new image */
	{ "crowd", step_crowd },     /* starts N threads and pauses; then each touches a page */
	{ "grow", step_grow },	     /* the same, but starts more every N us while it pauses */
	{ NULL },
};

static void *take_steps(void *unused)
{
	while (*next_step) {
		char *value = *next_step++;
		const char *name = strsep(&value, "=");
		const struct step *step = steps;

		while (step->name && strcmp(step->name, name) != 0)
			step++;
		require(step->name != NULL, name);
		step->take(value ? strtol(value, NULL, 10) : 0);
	}
	return unused;
}

int main(int argc, char **argv)
{
	next_step = argv + (argc > 0);
	require(sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0, "sched_getaffinity");
	take_steps(NULL);
	return 0;
}
