#include "kernel/twins.h"

#include "abi/sample.h"

struct sonde_error *twins_add_id(struct twins *twins, uint64_t id, size_t lane)
{
	struct table_slot *slot = table_insert(&twins->lane_by_id, id);

	TRY_ALLOC(slot);
	slot->number = lane;
	twins->lane_count = MAX(twins->lane_count, lane + 1);
	return NULL;
}

void twins_free(struct twins *twins)
{
	table_free(&twins->lane_by_id);
	table_free(&twins->id_by_thread);
}

static uint64_t key_of(int32_t tid, uint64_t lane)
{
	return lane << 32 | (uint32_t)tid;
}

static struct sonde_error *forget_thread(struct twins *twins,
					 const struct perf_event_header *record)
{
	struct task_record task;

	TRY(task_decode(record, &task));
	for (size_t lane = 0; lane < twins->lane_count; lane++)
		table_remove(&twins->id_by_thread, key_of(task.tid, lane));
	return NULL;
}

struct sonde_error *twins_check(struct twins *twins, const struct perf_event_attr *attr,
				const struct perf_event_header *record, bool *is_twin)
{
	*is_twin = false;
	if (twins->possible &&
	    (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK))
		return forget_thread(twins, record);
	if (!twins->possible || record->type != PERF_RECORD_SAMPLE)
		return NULL;

	uint64_t id = record_id(attr, record);
	const struct table_slot *lane = table_find(&twins->lane_by_id, id);
	struct table_slot *kept = table_insert(
		&twins->id_by_thread, key_of(record_tid(attr, record), lane ? lane->number : 0));

	TRY_ALLOC(kept);
	kept->number = kept->number ?: id;
	*is_twin = kept->number != id;
	return NULL;
}
