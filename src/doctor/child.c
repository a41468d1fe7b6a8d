#include "doctor/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void die_with(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
}

struct sonde_error *child_fork(struct child *child)
{
	pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_errno("cannot start a process");
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, wait gives no status */

	pid_t pid = fork();
	struct sonde_error *error = pid < 0 ? error_errno("cannot start a process") : NULL;

	close(ends[pid != 0]);
	if (error) {
		close(ends[0]);
		return error;
	}
	if (pid == 0)
		die_with(parent);
	*child = (struct child){ pid, ends[pid == 0] };
	return NULL;
}

static void forget(struct child *child)
{
	close_descriptor(&child->socket);
	child->pid = 0;
}

int child_reap(struct child *child)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	forget(child);
	return status;
}

void child_kill(struct child *child)
{
	if (!child->pid)
		return;
	kill(child->pid, SIGKILL);
	forget(child);
}

struct sonde_error *child_hold(struct child *child, int (*body)(void))
{
	char go;

	TRY(child_fork(child));
	if (!child->pid)
		_exit(TEMP_FAILURE_RETRY(read(child->socket, &go, 1)) == 1 ? body() : EXIT_FAILURE);
	return NULL;
}

struct sonde_error *child_release(struct child *child)
{
	send(child->socket, "", 1, MSG_NOSIGNAL);

	int status = child_reap(child);

	if (WIFSIGNALED(status))
		return error_new(ECHILD, "the process to be watched died: %s",
				 strsignal(WTERMSIG(status)));
	if (status)
		return error_new(ECHILD, "the process to be watched could not run: %s",
				 strerror(WEXITSTATUS(status)));
	return NULL;
}
