/* What `sonde exceptions` prints. Each of these runs the replay. */
#pragma once

#include "output/text.h"
#include "pipeline/replay/replay.h"

struct exception_options {
	unsigned kinds; /* as find_exceptions takes them */
	uint64_t rows;	/* of instructions; 0 for as many as fit on the screen */
	struct screen screen;
	bool keeps_mangled;
};

MUST_CHECK struct sonde_error *print_exceptions(struct replay *replay,
						const struct exception_options *options);
MUST_CHECK struct sonde_error *print_exceptions_json(struct replay *replay,
						     const struct exception_options *options);
