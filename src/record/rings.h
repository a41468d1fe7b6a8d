/* Sizes the rings, their watermark and the copy of the stack to suit each other. */
#pragma once

#include <sonde/sampler.h>

#include "record/options.h"

/*
 * Makes a sampler with the largest useful rings that locked memory allows, and sets the events'
 * sample_stack_user. `settings` says all but the sizes. With room to spare, stacks can stay in
 * the rings from one drain to the next.
 */
MUST_CHECK struct sonde_error *rings_open(const struct record_options *options,
					  struct sonde_sampler_options settings,
					  struct sonde_sampler **sampler, bool *has_room_to_spare);
