/* From an event as it was written to the attrs that it stands for on this machine. */
#pragma once

#include "kernel/events.h"
#include "kernel/pmu.h"

/* What has been looked up so far, kept for the length of one list. */
struct resolver {
	struct pmus pmus;
	int tracefs;	     /* starts as -1 */
	sonde_resolver *ask; /* the caller's, or NULL */
	void *context;
};

void resolver_free(struct resolver *resolver);

/*
 * Appends one event or more, with no modifiers applied and no leader. A failure may leave some.
 * It clears the spec's modifiers if they turn out to be part of the name.
 */
MUST_CHECK struct sonde_error *resolve_event(struct resolver *resolver, struct event_spec *spec,
					     struct sonde_events *events);
