#include "record/heritage.h"

#include <stddef.h>

void heritage_save(struct heritage *heritage)
{
	getrlimit(RLIMIT_NOFILE, &heritage->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &heritage->locked_memory);
	sigaction(SIGCHLD, NULL, &heritage->on_child);
	sigaction(SIGPIPE, NULL, &heritage->on_broken_pipe);
	sigaction(SIGXFSZ, NULL, &heritage->on_file_too_large);
	sigprocmask(SIG_SETMASK, NULL, &heritage->mask);
}

void heritage_restore(const struct heritage *heritage)
{
	setrlimit(RLIMIT_NOFILE, &heritage->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &heritage->locked_memory);
	sigaction(SIGCHLD, &heritage->on_child, NULL);
	sigaction(SIGPIPE, &heritage->on_broken_pipe, NULL);
	sigaction(SIGXFSZ, &heritage->on_file_too_large, NULL);
	sigprocmask(SIG_SETMASK, &heritage->mask, NULL);
}
