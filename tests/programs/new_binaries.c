/*
 * usage: new_binaries FOLDER COUNT MICROSECONDS KEPT
 *
 * Runs COUNT programs in turn. The Nth is a copy of this one, called FOLDER/N, with a build ID of
 * its own and with work_00000000 renamed after N. That function makes a page fault and works for
 * MICROSECONDS. Each program is deleted when KEPT more have run.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void work_00000000(volatile char *page, long microseconds);

static volatile int rename_from; /* 0, but the compiler must not spell the name out */

static void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

__attribute__((noinline)) void work_00000000(volatile char *page, long microseconds)
{
	*page = 1;
	for (clock_t end = clock() + microseconds; clock() < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

static char *find(char *image, size_t size, const char *bytes, size_t length)
{
	char *found = memmem(image, size, bytes, length);

	require(found != NULL, "memmem");
	return found;
}

static void run_copy(const char *path, const char *image, size_t size, const char *microseconds)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700), status;

	require(write(fd, image, size) == (ssize_t)size && close(fd) == 0, path);
	if (fork() == 0) {
		execl(path, path, microseconds, NULL);
		_exit(127);
	}
	require(wait(&status) > 0 && status == 0, path);
}

int main(int argc, char **argv)
{
	int self = open("/proc/self/exe", O_RDONLY), access = PROT_READ | PROT_WRITE;
	struct stat status;
	char text[PATH_MAX];

	if (argc == 2) {
		work_00000000(mmap(NULL, 1, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			      strtol(argv[1], NULL, 10));
		return 0;
	}
	require(argc == 5 && fstat(self, &status) == 0, "usage");

	size_t size = (size_t)status.st_size;
	char *image = mmap(NULL, size, access, MAP_PRIVATE, self, 0);
	/* The note of type 3 comes before this string does, and the symbol is nowhere else. */
	char *build_id = find(image, size, "\3\0\0\0GNU", 8) + 8;
	char *digits = find(image, size, text, (size_t)sprintf(text, "work_%08d", rename_from)) + 5;
	long count = strtol(argv[2], NULL, 10), kept = strtol(argv[4], NULL, 10);

	for (long i = 1; i <= count; i++) {
		snprintf(text, sizeof text, "%08ld", i);
		memcpy(digits, text, 8);
		memcpy(build_id, text, 8);
		snprintf(text, sizeof text, "%s/%ld", argv[1], i);
		run_copy(text, image, size, argv[3]);
		snprintf(text, sizeof text, "%s/%ld", argv[1], i - kept);
		unlink(text);
	}
	return 0;
}
