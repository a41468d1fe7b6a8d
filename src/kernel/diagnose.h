/* Turns the kernel's terse refusals into a cause and a cure. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

/* Goes between a cause and its cure. */
#define CURE "\nTo fix it: "

/* Whether this thread has it, and it counts for the whole machine. */
bool has_capability(int capability);

/* A message that may have a cure, for a note rather than an error. */
void put_on_one_line(struct buffer *out, const char *message);

/* `code` is the errno that perf_event_open gave for these arguments. */
MAKES_ERROR struct sonde_error *diagnose_open(const struct perf_event_attr *attr, pid_t tid,
					      int cpu, int code);

/* Likewise for mapping one of `count` rings. A want of memory has the code ENOMEM. */
MAKES_ERROR struct sonde_error *diagnose_map(size_t ring_size, size_t count, int code);

/* Why a child of ours cannot be traced. */
MAKES_ERROR struct sonde_error *diagnose_ptrace(int code);

/* Why PERF_EVENT_IOC_SET_FILTER failed. */
MAKES_ERROR struct sonde_error *diagnose_filter(const struct perf_event_attr *attr,
						const char *filter, bool is_on_task, int code);
