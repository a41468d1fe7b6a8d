/* The signals that a recorder gets, taken through a descriptor and passed on to its command. */
#pragma once

#include "record/command.h"

struct signals {
	int fd; /* readable when signals_handle has work */
	bool interrupt_was_ignored;
	bool takes_snapshots; /* then SIGUSR2 is ours, and sets the next */
	bool snapshot_wanted;
};

/* Call it before any thread starts. The signals stay blocked for good. */
MUST_CHECK struct sonde_error *signals_take_over(struct signals *signals);

/* True if a signal asks that the recording end. */
bool signals_handle(struct signals *signals, const struct command *command);
