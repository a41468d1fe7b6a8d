/* Every exception, in the order of the trace. */
#pragma once

#include "analysis/exceptions.h"

/*
 * As find_exceptions, but the sink gets the occurrences by number, once the replay has ended. The
 * first may be the last to return, so they wait: all but the newest in a temporary file.
 */
MUST_CHECK struct sonde_error *list_exceptions(struct replay *replay, unsigned kinds,
					       occurrence_sink *sink, void *context);
