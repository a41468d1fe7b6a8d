/* The command that is recorded: forked first, and held before its exec until all is ready. */
#pragma once

#include "base/error.h"
#include "record/heritage.h"

/* All zeroes is no command. */
struct command {
	pid_t pid; /* 0 once it has been reaped */
	const char *name;
	int gate;   /* a socket: a byte lets it go on, and an errno comes back if its exec fails */
	int status; /* as wait gives it */
	const struct heritage *heritage; /* the caller may set it before the fork */
};

/* Without a heritage, call it before this process changes its limits and signals. */
MUST_CHECK struct sonde_error *command_fork(struct command *command, char **argv,
					    bool keep_off_stdout);

/* Returns when the exec has happened. If it failed, command->status is what a shell would give. */
MUST_CHECK struct sonde_error *command_release(struct command *command);

/* Reaps it if it has ended. False while it runs. */
bool command_reap(struct command *command);

/* Ends one that was never released. One that runs is left running. */
void command_abandon(struct command *command);
