/* The names of the events that the kernel's ABI defines. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

/* Sets type and config if `name` is a hardware, cache or software event, or an alias of one. */
bool event_name_lookup(const char *name, struct perf_event_attr *attr);

/* Appends the usual spellings of those names, each with its NUL. */
void event_name_list(struct buffer *names);

/* A name for an event that a recording does not name, such as "cycles:u" or "raw 0x1a8". */
void event_name_describe(const struct perf_event_attr *attr, struct buffer *name);
