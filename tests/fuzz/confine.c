/* Inputs name paths. The linker sends sonde's calls here, so that they stay in the working folder.
 */
#include <fcntl.h>
#include <limits.h>

#include "fuzz.h"

static bool is_confined;

void confine(bool is_on)
{
	is_confined = is_on;
}

/* The folder holds no links, and any folder that is open lies within it. */
static bool is_allowed(const char *path)
{
	static const char descriptors[] = "/proc/self/fd/";
	static char here[PATH_MAX];

	if (!*here) {
		REQUIRE(getcwd(here, sizeof here - 1));
		here[strlen(here)] = '/';
	}
	if (starts_with(path, descriptors))
		return !strchr(path + strlen(descriptors), '/');
	return !strstr(path, "..") && (*path != '/' || starts_with(path, here));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-*): the linker chooses these. */
int __real_openat(int folder, const char *path, int flags, ...);
int __wrap_openat(int folder, const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);
struct sonde_error *__wrap_tracefs_open(int *tracefs);
size_t __wrap_usable_threads(void);

int __wrap_openat(int folder, const char *path, int flags, ...)
{
	if (is_confined && !is_allowed(path)) {
		errno = ENOENT;
		return -1;
	}
	return __real_openat(folder, path, flags, 0600);
}

int __wrap_open(const char *path, int flags, ...)
{
	return __wrap_openat(AT_FDCWD, path, flags);
}

struct sonde_error *__wrap_tracefs_open(int *tracefs)
{
	*tracefs = open("tracing", O_PATH | O_CLOEXEC);
	return *tracefs < 0 ? error_errno("tracing") : NULL;
}

/* So that an input does the same each time. */
size_t __wrap_usable_threads(void)
{
	return 1;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-*) */
