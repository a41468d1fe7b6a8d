#include "output/script/script_rounds.h"

#include "abi/sample.h"

struct sonde_error *rounds_follow(struct rounds *rounds, const struct catalog *catalog,
				  const struct perf_event_header *record, uint64_t shift)
{
	if (record->type < RECORD_FIRST_USER_TYPE) {
		const struct catalog_event *event = catalog_by_record(catalog, record);
		uint64_t time = event ? record_time(&event->attr, record) : 0;

		if (time && time != UINT64_MAX)
			rounds->latest = MAX(rounds->latest, time + shift);
	}
	if (record->type != RECORD_FINISHED_ROUND)
		return NULL;
	pthread_mutex_lock(&rounds->lock);

	bool is_added = vec_push(&rounds->ends, rounds->latest);

	pthread_mutex_unlock(&rounds->lock);
	return is_added ? NULL : error_no_memory();
}

bool rounds_take(struct rounds *rounds, uint64_t time)
{
	pthread_mutex_lock(&rounds->lock);

	bool is_due =
		rounds->taken < rounds->ends.count && rounds->ends.items[rounds->taken] < time;

	rounds->taken += is_due;
	pthread_mutex_unlock(&rounds->lock);
	return is_due;
}
