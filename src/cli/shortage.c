#include "cli/shortage.h"

#include <dlfcn.h>
#include <signal.h>

#include "cli/cli.h"

static bool has_failed;

static bool is_short(void)
{
	return __atomic_load_n(&has_failed, __ATOMIC_RELAXED);
}

struct sonde_error *shortage_check(void)
{
	return is_short() ? error_no_memory() : NULL;
}

void warn_unless_short(const char *text)
{
	if (!is_short())
		say("%s", text);
}

#ifndef __SANITIZE_ADDRESS__

#define INTERPOSES __attribute__((visibility("default")))

/* libc's, or those of an allocator that is preloaded. */
static struct {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	bool was_sought;
} next;

/* The first allocation comes before any thread. An old dlsym asks for memory, and does without. */
static bool has_next(void)
{
	if (!next.was_sought) {
		next.was_sought = true;
		next.malloc = dlsym(RTLD_NEXT, "malloc");
		next.calloc = dlsym(RTLD_NEXT, "calloc");
		next.realloc = dlsym(RTLD_NEXT, "realloc");
	}
	return next.realloc;
}

static void on_crash(int number)
{
	(void)number;
	fail_at_once("sonde: out of memory\n");
}

/* OpenCSD and libtraceevent crash for want of memory. The browser's own handlers stay. */
static void expect_crash(int number)
{
	struct sigaction now;

	if (sigaction(number, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
		sigaction(number, &(struct sigaction){ .sa_handler = on_crash }, NULL);
}

static void *noted(void *memory, size_t size)
{
	if (memory || !size)
		return memory;
	__atomic_store_n(&has_failed, true, __ATOMIC_RELAXED);
	expect_crash(SIGSEGV);
	expect_crash(SIGABRT);
	return NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
INTERPOSES void *malloc(size_t size)
{
	return has_next() ? noted(next.malloc(size), size) : NULL;
}

INTERPOSES void *calloc(size_t count, size_t size)
{
	return has_next() ? noted(next.calloc(count, size), size) : NULL;
}

INTERPOSES void *realloc(void *old, size_t size)
{
	return has_next() ? noted(next.realloc(old, size), size) : NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
