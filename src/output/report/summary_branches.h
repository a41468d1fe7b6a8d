/* The hottest and the most mispredicted branches on one screen, or all of them as JSON. */
#pragma once

#include "analysis/branches.h"
#include "output/report/summary.h"

/* These rank the profile. */
MUST_CHECK struct sonde_error *put_branch_summary(struct buffer *out, const struct replay *replay,
						  branch_profile *profile, struct screen screen,
						  bool keeps_mangled);
MUST_CHECK struct sonde_error *put_branch_summary_json(struct buffer *out,
						       const struct replay *replay,
						       branch_profile *profile, bool keeps_mangled);
