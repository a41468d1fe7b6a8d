/* What a recording says about the machine that made it. */
#pragma once

#include "perfdata/format.h"
#include "record/options.h"

MUST_CHECK struct sonde_error *host_describe(const struct record_options *options,
					     struct features *features);
