/* Which events of many recordings are one event of their profile. */
#pragma once

#include "pipeline/replay/replay_pieces.h"

typedef VEC(const struct catalog_event *) event_list;

/* Adds to the replay's catalog, which is that of the first piece, the events of the others. */
MUST_CHECK struct sonde_error *join_events(struct replay *replay);

/* The profile's event for each of the piece's, but with the piece's own attr. */
MUST_CHECK struct sonde_error *list_events_of(struct replay *replay, const struct piece *piece,
					      event_list *events);
