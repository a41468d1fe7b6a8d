#include "doctor/trial.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"

static _Noreturn void run_and_report(const struct check *check, int socket)
{
	struct finding finding = { 0 };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });

	struct sonde_error *error = check->run(&finding);

	if (error)
		conclude(&finding, CHECK_UNAVAILABLE, "%s", sonde_error_message(error));
	send(socket, &finding, sizeof finding, MSG_NOSIGNAL);
	_exit(EXIT_SUCCESS);
}

static struct sonde_error *start(struct trial *trial)
{
	TRY(child_fork(&trial->child));
	if (!trial->child.pid)
		run_and_report(trial->check, trial->child.socket);
	return NULL;
}

/* Whether it has reported or died by the deadline. */
static bool ends_by(const struct trial *trial, uint64_t deadline)
{
	struct pollfd socket = { trial->child.socket, POLLIN };
	int ready;

	do {
		uint64_t left = deadline - MIN(deadline, clock_now(CLOCK_MONOTONIC));

		ready = poll(&socket, 1, (int)MIN(left / NS_PER_MS, INT32_MAX));
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

static void explain_death(struct finding *finding, int status)
{
	if (!WIFSIGNALED(status))
		conclude(finding, CHECK_FAILED, "its process exited with status %d, and no result",
			 WEXITSTATUS(status));
	else if (WTERMSIG(status) == SIGSYS)
		conclude(finding, CHECK_UNAVAILABLE,
			 "a seccomp filter kills the process that tries it" CURE
			 "allow perf_event_open in the filter of the container or service");
	else
		conclude(finding, CHECK_FAILED, "its process died of signal %d (%s)",
			 WTERMSIG(status), strsignal(WTERMSIG(status)));
}

static void finish(struct trial *trial, uint64_t deadline)
{
	struct finding *finding = &trial->finding;

	if (!ends_by(trial, deadline)) {
		conclude(finding, CHECK_FAILED,
			 "it did not end in time\nIf this machine is very slow, raise --timeout");
		return;
	}

	ssize_t size = recv(trial->child.socket, finding, sizeof *finding, 0);
	int status = child_reap(&trial->child);

	if (size != sizeof *finding)
		explain_death(finding, status);
}

static struct sonde_error *start_all(trial_list *trials, uint64_t end_of_head_start)
{
	vec_each(trial, trials) {
		if (!trial->check->goes_first)
			continue;
		TRY(start(trial));
		ends_by(trial, end_of_head_start);
	}
	vec_each(trial, trials)
		if (!trial->check->goes_first)
			TRY(start(trial));
	return NULL;
}

struct sonde_error *trials_run(trial_list *trials, uint64_t time_limit)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct sonde_error *error = start_all(trials, now + time_limit / 3);

	vec_each(trial, trials) {
		if (!error)
			finish(trial, now + time_limit);
		child_kill(&trial->child);
	}
	return error;
}
