/* From what the user asks for to the events and options that a sampler is given. */
#pragma once

#include <sonde/sampler.h>

#include "record/options.h"
#include "unwind/rule.h"

/* First makes the choices that follow from the events: the clock, and whether there is AUX data. */
MUST_CHECK struct sonde_error *plan_options(struct record_options *options);

/* Fills in options->events, and all of `settings` but the sizes of rings. */
MUST_CHECK struct sonde_error *plan_sampling(const struct record_options *options,
					     const struct arch *arch,
					     struct sonde_sampler_options *settings);

/* The one whose samples are the running time beside waits; or NULL. */
struct event *first_clock(const struct sonde_events *events);
