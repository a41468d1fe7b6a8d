#include "cli/top_recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/cli.h"

#define GRACE (3 * NS_PER_S)

static volatile sig_atomic_t group;

static void on_fatal_signal(int number)
{
	if (group)
		kill(-group, SIGTERM);
	signal(number, SIG_DFL);
	raise(number);
}

static void end_group_with_us(pid_t pid)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	group = pid;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (signal(numbers[i], on_fatal_signal) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

/* The command inherits the descriptors, and the recorder's messages go by the stream. */
static void leave_screen(int notes)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDERR_FILENO);
	stderr = fdopen(notes, "w") ?: stderr;
	setbuf(stderr, NULL);
}

static _Noreturn void record_into(const int *ends, struct record_settings *settings, int notes,
				  pid_t parent)
{
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	dup2(ends[1], STDOUT_FILENO);
	close(ends[0]);
	close(ends[1]);
	if (notes >= 0)
		leave_screen(notes);
	settings->options.output = "-";
	settings->options.compression_level = 0;
	settings->quiet = true;
	_exit(final_status(record_and_end(settings)));
}

struct sonde_error *top_recorder_start(struct top_recorder *recorder,
				       struct record_settings *settings, bool has_browser)
{
	pid_t parent = getpid();
	int ends[2];

	recorder->notes = has_browser ? memfd_create("notes", MFD_CLOEXEC) : -1;
	if ((has_browser && recorder->notes < 0) || pipe2(ends, O_CLOEXEC))
		return error_errno("cannot start the recorder");
	fcntl(ends[0], F_SETPIPE_SZ, MiB(1));
	signal(SIGCHLD, SIG_DFL); /* if ignored, its status would be thrown away */

	pid_t pid = fork();
	struct sonde_error *error = pid < 0 ? error_errno("cannot start the recorder") : NULL;

	if (!pid)
		record_into(ends, settings, recorder->notes, parent);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	close(ends[1]);
	if (!error)
		end_group_with_us(recorder->pid = pid);
	return error;
}

/* The stream ends when the recorder exits, which waits for its command. */
static void discard_stream(uint64_t deadline)
{
	char bytes[KiB(16)];

	for (uint64_t now; (now = clock_now(CLOCK_MONOTONIC)) < deadline;)
		if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1,
			 (int)((deadline - now) / NS_PER_MS) + 1) > 0 &&
		    read(STDIN_FILENO, bytes, sizeof bytes) <= 0)
			return;
}

void top_recorder_stop(struct top_recorder *recorder)
{
	kill(-recorder->pid, SIGTERM);
	discard_stream(clock_now(CLOCK_MONOTONIC) + GRACE);
	kill(-recorder->pid, SIGKILL);
}

int top_recorder_finish(struct top_recorder *recorder)
{
	char text[KiB(16)];
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(recorder->pid, &status, 0));
	group = 0;

	ssize_t size = pread(recorder->notes, text, sizeof text, 0);

	fwrite(text, 1, (size_t)MAX(size, 0), stderr);
	close_descriptor(&recorder->notes);
	return status;
}
