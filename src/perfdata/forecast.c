#include "perfdata/forecast.h"

static void note_time(struct forecast *forecast, const struct perf_event_header *record,
		      uint64_t time)
{
	uint64_t *floor = &forecast->floors.items[forecast->floors.count - 1];

	*floor = MIN(*floor, time);
	if (record->type == PERF_RECORD_SAMPLE) {
		forecast->first_sample = MIN(forecast->first_sample ?: time, time);
		forecast->last_sample = MAX(forecast->last_sample, time);
	}
}

struct sonde_error *forecast_make(struct forecast *forecast, struct stream *stream,
				  const struct catalog *catalog)
{
	while (!stream->ended) {
		const struct perf_event_header *record;

		if (stream->position / FORECAST_STEP >= forecast->floors.count) {
			TRY_ALLOC(vec_push(&forecast->floors, UINT64_MAX));
			stream_recycle(stream, 0, UINT64_MAX, 0);
		}
		TRY(stream_next(stream, true, &record));

		uint64_t time = record ? catalog_time(catalog, record) : 0;

		if (time)
			note_time(forecast, record, time);
	}

	uint64_t *floors = forecast->floors.items;

	for (size_t i = forecast->floors.count; i > 1; i--)
		floors[i - 2] = MIN(floors[i - 2], floors[i - 1]);
	return NULL;
}
