#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "cli/output_file.h"
#include "cli/progress.h"
#include "cli/shortage.h"
#include "output/text.h"

static bool has_said_shortage;
static int failure = EXIT_FAILURE;

void say(const char *format, ...)
{
	AUTO_BUFFER struct buffer text = { 0 };
	char *message;
	va_list args;

	progress_show(NULL);
	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	va_end(args);
	for (char *rest = message, *line; (line = strsep(&rest, "\n"));) {
		put_printable(&text, line);
		put_text(&text, rest ? "\n       " : "");
	}
	fprintf(stderr, "sonde: %s\n",
		message && !text.failed ? buffer_text(&text) : "out of memory");
	free(message);
}

int say_error(struct sonde_error *error, int status)
{
	if (!error)
		return 0;
	say("%s", sonde_error_message(error));
	has_said_shortage |= sonde_error_code(error) == ENOMEM;
	sonde_error_free(error);
	return status;
}

void set_failure_status(int status)
{
	failure = status;
}

void fail_at_once(const char *line)
{
	output_abandon();
	(void)!write(STDERR_FILENO, line, strlen(line));
	_exit(failure);
}

int final_status(int status)
{
	struct sonde_error *shortage = shortage_check();

	if (shortage && !has_said_shortage)
		say("out of memory, so what was shown or written may be incomplete");
	if (fflush(stdout) || ferror(stdout))
		return say_error(error_errno("cannot write the output"), failure);
	return shortage ? MAX(status, failure) : status;
}

struct screen screen_of(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) || !size.ws_col)
		return (struct screen){ .columns = 120, .rows = 48 };
	return (struct screen){ MAX(size.ws_col, 60), MIN(size.ws_row, 60) };
}
