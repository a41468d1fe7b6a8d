/* A profile on one screen, or as JSON. */
#pragma once

#include "analysis/profile.h"
#include "output/text.h"
#include "pipeline/replay/replay.h"

MUST_CHECK struct sonde_error *put_summary(struct buffer *out, const struct replay *replay,
					   const struct profile *profile, struct screen screen,
					   bool keeps_mangled);
MUST_CHECK struct sonde_error *put_summary_json(struct buffer *out, const struct replay *replay,
						const struct profile *profile, bool keeps_mangled);
