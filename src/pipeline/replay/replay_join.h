/* Replays many recordings in turn through one pipeline, so that its sink sees one profile. */
#pragma once

#include "pipeline/replay/replay_pieces.h"

MUST_CHECK struct sonde_error *join_run(struct replay *replay, item_sink *sink, void *context);
