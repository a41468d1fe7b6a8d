/* `sonde record -o -` in a child process, whose stream becomes our standard input. */
#pragma once

#include "cli/record_options.h"

struct top_recorder {
	pid_t pid; /* of a process group too, which the command is in */
	int notes; /* holds its messages while the browser has the screen; or -1 */
};

/* With `has_browser`, the command gets neither the keyboard nor the screen. */
MUST_CHECK struct sonde_error *top_recorder_start(struct top_recorder *recorder,
						  struct record_settings *settings,
						  bool has_browser);

/* Ends it, its command, and all that the command has started. */
void top_recorder_stop(struct top_recorder *recorder);

/* Waits for its end, prints its messages, and returns its wait status. */
int top_recorder_finish(struct top_recorder *recorder);
