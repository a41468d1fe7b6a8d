#include "cli/shrinking.h"

#include <signal.h>

#include "cli/cli.h"

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
	static const char message[] = "sonde: the recording or one of its binaries has shrunk, or "
				      "its disk has failed, while it was being read\n";

	(void)context;
	if (info->si_code == BUS_ADRERR)
		fail_at_once(message);
	raise(signal);
}

void explain_shrinking_files(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error,
				    .sa_flags = SA_SIGINFO | SA_RESETHAND };

	sigaction(SIGBUS, &action, NULL);
}
