#include "record/command.h"

#include <sys/socket.h>
#include <sys/wait.h>

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

static _Noreturn void wait_and_exec(int gate, char **argv, bool keep_off_stdout)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (keep_off_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);

	int code = errno;

	send(gate, &code, sizeof code, MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct sonde_error *command_fork(struct command *command, char **argv, bool keep_off_stdout)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno("cannot start %s", argv[0]);

	pid_t pid = fork();
	struct sonde_error *error = pid < 0 ? error_errno("cannot start %s", argv[0]) : NULL;

	if (pid <= 0)
		close(ends[0]);
	if (pid == 0 && command->heritage)
		heritage_restore(command->heritage);
	if (pid == 0)
		wait_and_exec(ends[1], argv, keep_off_stdout);
	close(ends[1]);
	if (!error)
		*command = (struct command){ pid, argv[0], ends[0], .heritage = command->heritage };
	return error;
}

static void wait_for_end(struct command *command)
{
	TEMP_FAILURE_RETRY(waitpid(command->pid, &command->status, 0));
	command->pid = 0;
}

static struct sonde_error *explain_failure(const char *name, int code)
{
	bool was_sought = code == ENOENT && !strchr(name, '/');
	const char *cause = was_sought ? "command not found" : strerror(code);

	if (was_sought && access(name, X_OK) == 0)
		return error_new(code, "cannot run %s: %s; did you mean ./%s?", name, cause, name);
	if (code == ENOENT && strpbrk(name, " =") && access(name, F_OK))
		return error_new(
			code,
			"cannot run %s: %s; no shell reads the command, so give one: sh -c '...'",
			name, cause);
	return error_new(code, "cannot run %s: %s", name, cause);
}

struct sonde_error *command_release(struct command *command)
{
	int code = 0;

	send(command->gate, "", 1, MSG_NOSIGNAL);

	/* A successful exec closes the other end. */
	ssize_t size = TEMP_FAILURE_RETRY(read(command->gate, &code, sizeof code));

	close_descriptor(&command->gate);
	if (size <= 0)
		return NULL;
	wait_for_end(command);
	return explain_failure(command->name, code);
}

bool command_reap(struct command *command)
{
	siginfo_t info = { 0 };

	/* Even this reports a stop, if another of our threads is tracing it. */
	if (command->pid &&
	    (waitid(P_PID, (id_t)command->pid, &info, WEXITED | WNOHANG | WNOWAIT) ||
	     (info.si_pid && info.si_code != CLD_TRAPPED)))
		wait_for_end(command);
	return !command->pid;
}

void command_abandon(struct command *command)
{
	if (!command->pid || command->gate < 0)
		return;
	close_descriptor(&command->gate);
	wait_for_end(command);
}
