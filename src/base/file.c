#include "base/file.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>

struct sonde_error *file_read(int directory, const char *path, struct buffer *contents)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno("cannot open %s", path);
	for (;;) {
		char *room = buffer_room(contents, KiB(16));

		TRY_ALLOC(room);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, KiB(16)));

		if (got <= 0)
			return got ? error_errno("cannot read %s", path) : NULL;
		contents->size += (size_t)got;
	}
}

bool file_read_line(int directory, const char *path, char *text, size_t size)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));

	if (length < 0)
		return false;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return true;
}

long file_read_number(int directory, const char *path, long otherwise)
{
	char text[32];
	char *end;

	if (!file_read_line(directory, path, text, sizeof text))
		return otherwise;

	long number = strtol(text, &end, 0);

	return end == text ? otherwise : number;
}

/* Another program that shares a pipe or terminal may have made it non-blocking. */
static bool wait_for_room(int fd)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLOUT }, 1, -1)) > 0;
}

bool file_write(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno != EAGAIN || !wait_for_room(fd))
			return false;
	}
	return true;
}

const char *temporary_folder(void)
{
	const char *folder = secure_getenv("TMPDIR") ?: "";

	return *folder ? folder : "/tmp";
}

int open_unnamed_file(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/sonde-XXXXXX", temporary_folder());

	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0)
		unlink(path);
	return fd;
}
