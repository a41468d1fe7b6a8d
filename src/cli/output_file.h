/* A file that a command makes of recordings. It never replaces one, and is whole or absent. */
#pragma once

#include "pipeline/replay/replay.h"
#include "record/destination.h"

/* Fails if writing `path` would replace any part of the replay's input. */
MUST_CHECK struct sonde_error *protect_input(const struct replay *replay, const char *path);

/* As for any destination, but a signal removes the partial file too. */
MUST_CHECK struct sonde_error *output_open(struct destination *destination, const char *path);
MUST_CHECK struct sonde_error *output_publish(struct destination *destination);
void output_close(struct destination *destination);

/* For a signal handler that ends the process. */
void output_abandon(void);

MUST_CHECK struct sonde_error *output_save(const struct buffer *contents, const char *path);
