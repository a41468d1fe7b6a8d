#include "record/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static struct sonde_error *open_stream(struct destination *destination)
{
	const char *path = destination->path;

	destination->is_pipe = true;
	destination->fd = is_standard_output(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (destination->fd < 0)
		return error_errno("cannot write to %s", path);
	if (isatty(destination->fd))
		return error_new(EINVAL, "a recording is not text: -o must not name a terminal");
	return NULL;
}

struct sonde_error *destination_open(struct destination *destination, const char *path)
{
	int directory_length = (int)(basename(path) - path);
	struct stat status;
	char *temporary;

	*destination = (struct destination){ path, .fd = -1 };
	if (is_standard_output(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return open_stream(destination);
	if (!*basename(path) || strlen(basename(path)) > NAME_MAX)
		return error_new(EINVAL, "'%s' cannot be the name of a file", path);
	TRY_ALLOC(asprintf(&temporary, "%.*s.sonde-XXXXXX", directory_length, path) >= 0);
	destination->fd = mkostemp(temporary, O_CLOEXEC); /* with mode 0600 */
	if (destination->fd < 0) {
		struct sonde_error *error = error_errno("cannot create %s", path);

		free(temporary);
		return error;
	}
	destination->temporary = temporary;
	return NULL;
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
	if (stat(path, &status) == 0 && status.st_size && rename(path, backup))
		return error_errno("cannot rename %s to %s", path, backup);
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
		unlink(destination->temporary);
	free(TAKE(destination->temporary));
	close_descriptor(&destination->fd);
}
