/* Lists of events, written as perf's -e option takes them. */
#ifndef SONDE_EVENTS_H
#define SONDE_EVENTS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sonde/error.h>

struct sonde_events;

SONDE_API struct sonde_error *sonde_events_new(struct sonde_events **events);
SONDE_API void sonde_events_free(struct sonde_events *events);

/*
 * Appends the events that `text` names, such as "cycles:u,{cpu/event=0x3c/,r1a8},sched:*".
 * A wildcard, or a hardware event on a hybrid CPU, adds several. On failure nothing is added.
 */
SONDE_API struct sonde_error *sonde_events_add(struct sonde_events *events, const char *text);

/* Appends an event that is already encoded. The first 128 bytes of `attr` are used. */
SONDE_API struct sonde_error *sonde_events_add_attr(struct sonde_events *events, const char *name,
						    const struct perf_event_attr *attr);

/*
 * Appends one event that fires at each of `count` offsets in a file, or when the functions that
 * start there return. It is defined in tracefs, which usually takes root, until the list and all
 * that was opened from it are freed.
 */
SONDE_API struct sonde_error *sonde_events_add_uprobe(struct sonde_events *events, const char *name,
						      const char *path, const uint64_t *offsets,
						      size_t count, bool on_return);

/*
 * Is asked about each name that the library does not know, such as "inst_retired.any" or
 * "/bin/sh:main". It appends what the name means to `found`, which is empty, or else leaves that
 * as it is. The library applies the terms and modifiers, which are not part of `name`.
 */
typedef struct sonde_error *sonde_resolver(void *context, const char *name,
					   struct sonde_events *found);

SONDE_API void sonde_events_set_resolver(struct sonde_events *events, sonde_resolver *resolver,
					 void *context);

/* An error for a resolver to return, about a name that is its own but wrong. */
SONDE_API struct sonde_error *sonde_resolver_error(int code, const char *message);

SONDE_API size_t sonde_events_count(const struct sonde_events *events);
SONDE_API const char *sonde_events_name(const struct sonde_events *events, size_t index);

/* The second lets the caller change an attr before it is opened. Adding events moves them. */
SONDE_API const struct perf_event_attr *sonde_events_attr(const struct sonde_events *events,
							  size_t index);
SONDE_API struct perf_event_attr *sonde_events_edit(struct sonde_events *events, size_t index);

enum sonde_pebs_mode {
	SONDE_PEBS_NONE,	 /* Intel's PEBS does not take the event's samples */
	SONDE_PEBS_SINGLE_ENTRY, /* an interrupt delivers each sample */
	SONDE_PEBS_MULTI_ENTRY,	 /* the hardware gathers many: cheaper, but they come late */
};

/*
 * Predicts the mode, which the kernel does not tell, from the attrs and from sysfs. For a sampler,
 * ask of sonde_sampler_events. `reason`, unless it is NULL, gets a static phrase that says why.
 * Another program's single-entry event on the same CPU forces that mode, and cannot be seen.
 */
SONDE_API enum sonde_pebs_mode sonde_events_pebs_mode(const struct sonde_events *events,
						      size_t index, const char **reason);

#endif
