/*
 * To preload. The call of malloc, calloc or realloc whose number FAIL_ALLOCATION gives fails; they
 * count from 1. Into the file that ALLOCATION_LOG names goes a line for each call, or else for that
 * one alone: its number, and its callers as offsets in the program. Children are left alone.
 */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
	MOST_CALLERS = 12,
	LARGEST_PROGRAM = 64 << 20,
};

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static unsigned long calls, doomed;
static int log_fd = -1;
static pid_t owner;
static _Thread_local bool is_logging;

__attribute__((constructor)) static void start(void)
{
	const char *log = getenv("ALLOCATION_LOG");
	void *caller;

	if (log) {
		backtrace(&caller, 1); /* the first one allocates */
		log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
	}
	doomed = strtoul(getenv("FAIL_ALLOCATION") ?: "0", NULL, 10);
	unsetenv("LD_PRELOAD");
	owner = getpid();
}

static void log_call(unsigned long number)
{
	unsigned long program = getauxval(AT_PHDR) & -getauxval(AT_PAGESZ);
	void *callers[MOST_CALLERS];
	char line[32 * MOST_CALLERS];
	int count = backtrace(callers, MOST_CALLERS), size = sprintf(line, "%lu", number);

	for (int i = 0; i < count; i++)
		if ((unsigned long)callers[i] - program < LARGEST_PROGRAM)
			size += sprintf(line + size, " %lx",
					(unsigned long)callers[i] - program - 1);
	line[size++] = '\n';
	if (write(log_fd, line, size) < 0)
		abort();
}

static bool fails(void)
{
	if (is_logging || getpid() != owner)
		return false;

	unsigned long number = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);

	if (log_fd >= 0 && (!doomed || number == doomed)) {
		is_logging = true;
		log_call(number);
		is_logging = false;
	}
	if (number == doomed)
		errno = ENOMEM;
	return number == doomed;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : __libc_realloc(ptr, size);
}
