/* -p, -t, -a, -C and -G, as `record` and `stat` both take them. */
#pragma once

#include "record/targets.h"

/* Does nothing for any other option. */
MUST_CHECK struct sonde_error *target_option_apply(struct targets *targets, int id,
						   const char *value);
