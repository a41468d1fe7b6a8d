/* A ring that passes its watermark must raise SIGIO. A dummy event has no overflow to do so. */
#include <fcntl.h>
#include <signal.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/child.h"
#include "doctor/workloads.h"

enum {
	PATIENCE_MS = 50,
};

static int sleep_often(void)
{
	sleep_loop();
	return 0;
}

static struct sonde_error *ask_for_sigio(int fd, sigset_t *sigio)
{
	sigemptyset(sigio);
	sigaddset(sigio, SIGIO);
	sigprocmask(SIG_BLOCK, sigio, NULL);
	if (fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETFL, O_ASYNC))
		return error_errno("cannot ask for SIGIO");
	return NULL;
}

struct sonde_error *check_watermark_signal(struct finding *finding)
{
	const struct timespec patience = { .tv_nsec = PATIENCE_MS * NS_PER_MS };
	AUTO_EVENT struct bare_event event = { dummy_attr(), .since = "4.3" };
	AUTO_CHILD struct child sleeper = { 0 };
	sigset_t sigio;

	event.attr.context_switch = 1;
	event.attr.watermark = 1;
	event.attr.wakeup_watermark = 1;
	TRY(child_hold(&sleeper, sleep_often));
	TRY(bare_open(&event, sleeper.pid));
	TRY(bare_map(&event, 0));
	TRY(ask_for_sigio(event.fd, &sigio));
	bare_enable(&event);
	TRY(child_release(&sleeper));

	size_t records = bare_drain(&event, PERF_RECORD_SWITCH);

	if (!records)
		return conclude(finding, CHECK_FAILED,
				"a child slept %d times, and left no context-switch record",
				SLEEPS);
	if (TEMP_FAILURE_RETRY(sigtimedwait(&sigio, NULL, &patience)) != SIGIO)
		return conclude(
			finding, CHECK_FAILED,
			"%zu context-switch records passed a 1-byte watermark, and raised no "
			"SIGIO" CURE "use Linux 6.10 or later, or libsonde, which raises it itself",
			records);
	return conclude(finding, CHECK_OK,
			"%zu context-switch records passed a 1-byte watermark, and raised SIGIO",
			records);
}
