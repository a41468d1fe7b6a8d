#include "record/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct sonde_error *signals_take_over(struct signals *signals)
{
	static const int taken[] = { SIGCHLD, SIGINT,  SIGTERM, SIGHUP,
				     SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&set, taken[i]);
	if (is_ignored(SIGHUP)) /* as under nohup */
		sigdelset(&set, SIGHUP);
	signals->interrupt_was_ignored = is_ignored(SIGINT);
	sigprocmask(SIG_BLOCK, &set, NULL);

	signal(SIGCHLD, SIG_DFL); /* if ignored, the command's status would be thrown away */
	signal(SIGPIPE, SIG_IGN); /* these two come back as errors from write */
	signal(SIGXFSZ, SIG_IGN);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? error_errno("cannot receive signals") : NULL;
}

static void pass_on(const struct signals *signals, const struct signalfd_siginfo *info,
		    pid_t command)
{
	int number = (int)info->ssi_signo;
	bool from_keyboard = info->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);

	/* A script's background job ignores SIGINT, yet scripts stop their profilers with it. */
	if (number == SIGINT && signals->interrupt_was_ignored)
		kill(command, SIGTERM);
	else if (!from_keyboard && (pid_t)info->ssi_pid != command) /* else it has it already */
		kill(command, number);
}

bool signals_handle(struct signals *signals, const struct command *command)
{
	struct signalfd_siginfo info;
	bool ends = false;

	while (read(signals->fd, &info, sizeof info) == sizeof info) {
		int number = (int)info.ssi_signo;
		bool is_snapshot = number == SIGUSR2 && signals->takes_snapshots;

		signals->snapshot_wanted |= is_snapshot;
		if (number == SIGCHLD || is_snapshot)
			continue;
		if (command->pid)
			pass_on(signals, &info, command->pid);
		ends |= number == SIGINT || number == SIGTERM || number == SIGHUP || !command->pid;
	}
	return ends;
}
