/* A profile that forgets: old samples fade, and their stacks go once next to nothing is left. */
#pragma once

#include "analysis/profile.h"

/* An item_sink. It scales periods up, so that even a period of 1 can fade. */
MUST_CHECK struct sonde_error *decay_add(void *profile, const struct item *item);

/* Replaces `copy` with one to read from, while the profile goes on changing. */
MUST_CHECK struct sonde_error *decay_snapshot(const struct profile *profile, struct profile *copy);

/* Takes an eighth off each period, or all of it. What an event has `recorded` stays. */
MUST_CHECK struct sonde_error *decay(struct profile *profile, bool to_zero);
