#include "kernel/twins.h"

enum {
	MAX_PAIRS = 1 << 16, /* of a thread and a lane; further ones are not checked */
};

struct sonde_error *twins_expect(struct twins *twins, size_t lane_count)
{
	TRY_ALLOC(table_reserve(&twins->first_id, MAX_PAIRS));
	twins->lane_count = lane_count;
	return NULL;
}

void twins_free(struct twins *twins)
{
	table_free(&twins->first_id);
}

static uint64_t key_of(int32_t tid, uint64_t lane)
{
	return lane << 32 | (uint32_t)tid;
}

bool twins_is_second(struct twins *twins, const struct sonde_sample *sample, size_t lane)
{
	if (!twins->lane_count)
		return false;

	uint64_t key = key_of(sample->tid, lane);
	struct table_slot *first = twins->first_id.count < MAX_PAIRS
					   ? table_insert(&twins->first_id, key)
					   : table_find(&twins->first_id, key);

	if (first && !first->number)
		first->number = sample->id;
	return first && first->number != sample->id;
}

void twins_forget(struct twins *twins, int32_t tid)
{
	for (size_t lane = 0; lane < twins->lane_count; lane++)
		table_remove(&twins->first_id, key_of(tid, lane));
}
