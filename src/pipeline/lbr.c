#include "pipeline/lbr.h"

/* Where the thread was in user mode; failing that, the function that it last called; or 0. */
static uint64_t innermost_address(const struct item *item)
{
	const struct sonde_sample *sample = &item->sample;

	if (!record_in_kernel(item->record))
		return sample->ip;
	for (size_t i = 0; i + 1 < sample->chain_length; i++)
		if (sample->chain[i] == PERF_CONTEXT_USER)
			return sample->chain[i + 1];
	return sample->branch_count ? sample->branches[0].to : 0;
}

/* Each entry is a call that has not returned, the latest first. `from` is the call itself. */
struct sonde_error *lbr_add_stack(frame_list *frames, const struct item *item,
				  const struct space *user, struct module *unmapped)
{
	const struct sonde_sample *sample = &item->sample;
	const struct map nowhere = { .module = unmapped };
	uint64_t innermost = innermost_address(item);

	if (!innermost && record_in_kernel(item->record))
		return NULL;
	TRY_ALLOC(vec_reserve(frames, sample->branch_count + 1));
	for (size_t i = 0; i <= sample->branch_count; i++) {
		uint64_t address = i ? sample->branches[i - 1].from : innermost;

		frame_set(&frames->items[frames->count++], space_find(user, address) ?: &nowhere,
			  address, false);
	}
	return NULL;
}
