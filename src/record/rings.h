/* Sizes the rings, their watermark and the copy of the stack to suit each other. */
#pragma once

#include <sonde/sampler.h>

#include "record/options.h"

/*
 * Makes a sampler with the largest useful rings and AUX areas that locked memory allows, attaches
 * it, and sets the events' sample_stack_user. `settings` says all but the sizes of rings. With room
 * to spare, stacks can stay in the rings from one drain to the next.
 */
MUST_CHECK struct sonde_error *rings_open(const struct record_options *options,
					  struct sonde_sampler_options settings,
					  const target_list *targets,
					  struct sonde_sampler **sampler, bool *has_room_to_spare);
