/* The event names that need more than libsonde links with: libpfm4's, and functions to probe. */
#pragma once

#include <sonde/events.h>

#include "base/error.h"

/* As sonde_events_new, for a list that takes those names too. */
MUST_CHECK struct sonde_error *events_new_with_resolvers(struct sonde_events **events);
