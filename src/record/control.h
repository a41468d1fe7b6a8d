/* perf's --control: another program switches sampling on and off by sending lines of text. */
#pragma once

#include "base/error.h"

enum control_command {
	CONTROL_NONE,
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_STOP,
	CONTROL_PING,
	CONTROL_UNKNOWN,
};

struct control {
	int fd, ack_fd; /* -1 for none */
	bool owns_fds;
	char line[64]; /* the last command's text */
	size_t length;
};

/* `text` is "fd:N[,N]" or "fifo:PATH[,PATH]", or NULL for none. Close it even if this fails. */
MUST_CHECK struct sonde_error *control_open(struct control *control, const char *text);
void control_close(struct control *control);

/* Never waits. Acknowledge each command once it has taken effect. */
enum control_command control_next(struct control *control);
void control_acknowledge(const struct control *control);
