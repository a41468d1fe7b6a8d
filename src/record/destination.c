#include "record/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/untrusted.h"
#include "record/kcore.h"

static struct sonde_error *open_stream(struct destination *destination)
{
	const char *path = destination->path;

	destination->is_pipe = true;
	if (is_standard_output(path))
		destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		TRY(open_output(path, 0, 0, &destination->fd));
	if (destination->fd < 0)
		return error_errno("cannot write to %s", path);
	if (isatty(destination->fd))
		return error_new(EINVAL, "a recording is not text: -o must not name a terminal");
	return NULL;
}

static bool is_folder_with_kcore(const char *path)
{
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return faccessat(folder, KCORE_FOLDER, F_OK, 0) == 0;
}

/* Of a folder, only what a recorder puts there goes. */
static void remove_recording(const char *path)
{
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0 && kcore_remove(folder))
		unlinkat(folder, "data", 0);
	remove(path);
}

/* Like mkostemp. */
static int make_folder(char *template)
{
	if (!mkdtemp(template))
		return -1;

	AUTO_CLOSE int folder = open(template, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	mkdirat(folder, KCORE_FOLDER, 0700);
	return openat(folder, "data", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool is_stream(const char *path)
{
	struct stat status;

	return is_standard_output(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
					    !is_folder_with_kcore(path));
}

static struct sonde_error *open_any(struct destination *destination, const char *path,
				    bool as_folder)
{
	int directory_length = (int)(basename(path) - path);
	char *temporary;

	*destination = (struct destination){ path, .fd = -1 };
	if (is_stream(path) && as_folder)
		return error_new(EINVAL,
				 "--kcore makes a folder, which cannot take the place of '%s'",
				 path);
	if (is_stream(path))
		return open_stream(destination);
	if (!*basename(path) || strlen(basename(path)) > NAME_MAX)
		return error_new(EINVAL, "'%s' cannot be the name of a file", path);
	TRY_ALLOC(asprintf(&temporary, "%.*s.sonde-XXXXXX", directory_length, path) >= 0);
	destination->fd = as_folder ? make_folder(temporary) : mkostemp(temporary, O_CLOEXEC);
	if (destination->fd < 0) {
		struct sonde_error *error = error_errno("cannot create %s", path);

		free(temporary);
		return error;
	}
	destination->temporary = temporary;
	return NULL;
}

struct sonde_error *destination_open(struct destination *destination, const char *path)
{
	return open_any(destination, path, false);
}

struct sonde_error *destination_open_folder(struct destination *destination, const char *path)
{
	return open_any(destination, path, true);
}

struct sonde_error *destination_publish(struct destination *destination)
{
	const char *path = destination->path;
	char backup[PATH_MAX + 8];
	struct stat status;

	if (!destination->temporary)
		return NULL;
	snprintf(backup, sizeof backup, "%s.old", path);
	/* An empty file, such as mktemp's, is not worth keeping. */
	if (stat(path, &status) == 0 && (status.st_size || S_ISDIR(status.st_mode))) {
		remove_recording(backup); /* a rename replaces only like with like */
		if (rename(path, backup))
			return error_errno("cannot rename %s to %s", path, backup);
	} else if (is_folder_with_kcore(destination->temporary)) {
		unlink(path);
	}
	if (rename(destination->temporary, path))
		return error_errno("cannot create %s", path);
	free(TAKE(destination->temporary));
	return NULL;
}

void destination_break(const struct destination *destination)
{
	AUTO_CLOSE int unwritable = open("/dev/null", O_RDONLY | O_CLOEXEC);

	dup3(unwritable, destination->fd, O_CLOEXEC);
}

void destination_close(struct destination *destination)
{
	if (!destination->path)
		return;
	if (destination->temporary)
		remove_recording(destination->temporary);
	free(TAKE(destination->temporary));
	close_descriptor(&destination->fd);
}
