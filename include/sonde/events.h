/* Lists of events, written as perf's -e option takes them. */
#ifndef SONDE_EVENTS_H
#define SONDE_EVENTS_H

#include <linux/perf_event.h>
#include <stddef.h>

#include <sonde/error.h>

struct sonde_events;

SONDE_API struct sonde_error *sonde_events_new(struct sonde_events **events);
SONDE_API void sonde_events_free(struct sonde_events *events);

/*
 * Appends the events that `text` names, such as "cycles:u,{cpu/event=0x3c/,r1a8},sched:*".
 * A wildcard, or a hardware event on a hybrid CPU, adds several. On failure nothing is added.
 */
SONDE_API struct sonde_error *sonde_events_add(struct sonde_events *events, const char *text);

SONDE_API size_t sonde_events_count(const struct sonde_events *events);
SONDE_API const char *sonde_events_name(const struct sonde_events *events, size_t index);

/* The second lets the caller change the attr before it is opened. Attrs move as events are added.
 */
SONDE_API const struct perf_event_attr *sonde_events_attr(const struct sonde_events *events,
							  size_t index);
SONDE_API struct perf_event_attr *sonde_events_edit(struct sonde_events *events, size_t index);

#endif
