/* The signals and limits that this process started with, which its commands must inherit. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

/* What signals_take_over and raise_limits change. */
struct heritage {
	sigset_t mask;
	struct sigaction on_child, on_broken_pipe, on_file_too_large;
	struct rlimit descriptors, locked_memory;
};

void heritage_save(struct heritage *heritage);
void heritage_restore(const struct heritage *heritage);
