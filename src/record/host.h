/* What a recording says about the machine that made it. */
#pragma once

#include "perfdata/format.h"
#include "record/options.h"

MUST_CHECK struct sonde_error *host_describe(const struct record_options *options,
					     struct features *features);

/* For a later file of the same run, as the wall clock drifts and is set. */
void host_describe_clock_again(const struct record_options *options, struct features *features);
