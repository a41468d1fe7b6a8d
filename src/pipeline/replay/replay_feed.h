/* The loop of a replay: reader -> checks -> time order -> deferred chains -> trace -> pipeline. */
#pragma once

#include "pipeline/replay/replay.h"

MUST_CHECK struct sonde_error *replay_feed(struct replay *replay);
