#include "pipeline/lbr.h"

/*
 * Each record is a call that has not returned, the latest first. So the innermost frame is the
 * latest's target, and the others are at the calls themselves, not at their return addresses.
 */
struct sonde_error *lbr_add_stack(frame_list *frames, const struct sonde_sample *sample,
				  const struct space *user, struct module *unmapped)
{
	const struct map nowhere = { .module = unmapped };

	TRY_ALLOC(vec_reserve(frames, sample->branch_count + 1));
	for (size_t i = 0; i <= sample->branch_count; i++) {
		uint64_t address = i ? sample->branches[i - 1].from : sample->branches[0].to;

		frame_set(&frames->items[frames->count++], space_find(user, address) ?: &nowhere,
			  address, false);
	}
	return NULL;
}
