/* Replays many recordings in turn through one pipeline, so that its sink sees one profile. */
#pragma once

#include "pipeline/replay_pieces.h"

/* Adds to the replay's catalog, which is that of the first piece, the events of the others. */
MUST_CHECK struct sonde_error *join_events(struct replay *replay);

MUST_CHECK struct sonde_error *join_run(struct replay *replay, item_sink *sink, void *context);
