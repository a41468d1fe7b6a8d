/* What the features add to a recording's list of events. */
#pragma once

#include "perfdata/format.h"

/* From EVENT_DESC, or else from the formats of tracepoints or simpleperf's list. */
MUST_CHECK struct sonde_error *features_name_events(const struct features *features,
						    struct catalog *catalog);

/* Sets their leaders. */
void features_group_events(const struct features *features, struct catalog *catalog);
