#include "record/control.h"

#include <ctype.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"

static struct sonde_error *take_descriptor(const char *text, int *fd)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number < 0 || number > INT32_MAX)
		return error_new(EINVAL, "'%s' is not the number of a descriptor", text);
	if (fcntl((int)number, F_GETFD) < 0)
		return error_new(EBADF, "descriptor %ld is not open", number);
	*fd = (int)number;
	return NULL;
}

/* For both reading and writing, so that it needs no peer to open, and outlasts each one. */
static struct sonde_error *open_fifo(const char *path, int *fd)
{
	struct stat status;

	if (stat(path, &status) || !S_ISFIFO(status.st_mode))
		return error_new(EINVAL, "%s is not a FIFO; make one with mkfifo", path);
	*fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? error_errno("cannot open %s", path) : NULL;
}

static struct sonde_error *open_channels(struct control *control, char *text)
{
	const char *kind = strsep(&text, ":");
	const char *commands = strsep(&text, ",");

	if (!commands || (!equal(kind, "fd") && !equal(kind, "fifo")))
		return error_new(EINVAL, "it takes fd:N[,N] or fifo:PATH[,PATH]");

	struct sonde_error *(*open_one)(const char *, int *) =
		equal(kind, "fd") ? take_descriptor : open_fifo;

	control->owns_fds = open_one == open_fifo;
	TRY(open_one(commands, &control->fd));
	return text && *text ? open_one(text, &control->ack_fd) : NULL;
}

struct sonde_error *control_open(struct control *control, const char *text)
{
	*control = (struct control){ -1, -1 };
	if (!text)
		return NULL;

	AUTO_FREE char *copy = strdup(text);

	TRY_ALLOC(copy);

	struct sonde_error *error = open_channels(control, copy);

	return error ? error_wrap(error, "--control") : NULL;
}

void control_close(struct control *control)
{
	if (control->owns_fds) {
		close_descriptor(&control->fd);
		close_descriptor(&control->ack_fd);
	}
}

static enum control_command end_line(struct control *control)
{
	static const char *const names[] = {
		[CONTROL_NONE] = "",	       [CONTROL_ENABLE] = "enable",
		[CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
		[CONTROL_STOP] = "stop",       [CONTROL_PING] = "ping",
	};

	while (control->length && isspace((unsigned char)control->line[control->length - 1]))
		control->length--;
	control->line[control->length] = '\0';
	control->length = 0;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (equal(control->line + strspn(control->line, " \t"), names[i]))
			return i;
	return CONTROL_UNKNOWN;
}

/* Programs written for perf end a command with a newline, with a NUL, or with nothing at all. */
enum control_command control_next(struct control *control)
{
	enum control_command command = CONTROL_NONE;
	char byte;

	while (!command && poll(&(struct pollfd){ control->fd, POLLIN }, 1, 0) > 0) {
		if (read(control->fd, &byte, 1) != 1)
			control->fd = -1; /* the peer has gone, which a FIFO of ours never shows */
		else if (byte == '\n' || byte == '\0')
			command = end_line(control);
		else if (control->length < sizeof control->line - 1)
			control->line[control->length++] = byte;
	}
	return command ?: end_line(control);
}

void control_acknowledge(const struct control *control)
{
	static const char ack[] = "ack\n"; /* with its NUL, as perf sends it */

	if (poll(&(struct pollfd){ control->ack_fd, POLLOUT }, 1, 0) > 0)
		TEMP_FAILURE_RETRY(write(control->ack_fd, ack, sizeof ack));
}
