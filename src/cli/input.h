/* The options that name a recording, for every command that reads one. */
#pragma once

#include "pipeline/replay.h"

/* clang-format off */
#define INPUT_OPTIONS \
	{ 'i', "input", "FILE", "the recording; - is standard input (default: perf.data)" }, \
	{ 'f', "force", NULL, "read it even if another user owns it" }
/* clang-format on */

struct input {
	const char *path;
	bool any_owner;
};

/* Ignores the options that are not among INPUT_OPTIONS. */
void input_apply(struct input *input, int id, const char *value);

/* Close the replay even if this fails. */
MUST_CHECK struct sonde_error *input_open(const struct input *input, struct replay *replay);
