/* Uprobes by name: PATH:FUNCTION[+OFFSET][%return], or PATH:0xOFFSET[%return]. */
#pragma once

#include <limits.h>

#include "binary/binary.h"
#include <sonde/events.h>

#include "base/error.h"

/* Adds nothing if `name` does not start with a file, or with what can only be meant as one. */
MUST_CHECK struct sonde_error *function_events_resolve(const char *name,
						       struct sonde_events *found);

/* A program or library as the user names it: by its path, or by a name that is searched for. */
bool find_program(const char *name, char path[PATH_MAX]);
MUST_CHECK struct sonde_error *open_program(const char *path, struct binary **binary);
void close_program(struct binary **binary);
