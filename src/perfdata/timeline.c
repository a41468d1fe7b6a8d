#include "perfdata/timeline.h"

/* Enough to share among threads, which perf's rounds need not be. */
enum {
	RUN_RECORDS = 4096,
	RUN_BYTES = MiB(8),
};

struct sonde_error *timeline_add(struct timeline *timeline, const struct perf_event_header *record)
{
	timeline->added_bytes += record->size;
	TRY(order_add(&timeline->order, record, reader_record_time(timeline->reader)));
	return reader_look_ahead(timeline->reader, timeline->threads);
}

bool timeline_is_due(const struct timeline *timeline)
{
	size_t left = timeline->sorted - timeline->released;
	size_t added = timeline->order.waiting.count - timeline->sorted;

	/* Those that were left are sorted again, which must not become most of the work. */
	return (added >= RUN_RECORDS || timeline->added_bytes >= RUN_BYTES) && added >= left / 2;
}

struct sonde_error *timeline_release(struct timeline *timeline)
{
	struct order *order = &timeline->order;

	order_drop(order, timeline->taken);
	order->released_until = reader_horizon(timeline->reader);
	timeline->sorted = order->waiting.count;
	timeline->taken = timeline->added_bytes = 0;
	return order_released(order, &timeline->released);
}

struct run timeline_take(struct timeline *timeline)
{
	size_t left = timeline->released - timeline->taken;

	if (!left)
		return (struct run){ 0 };

	struct run run = { timeline->order.waiting.items + timeline->taken };

	/* The limits are loose, so that a release of the usual size stays in one piece. */
	for (size_t bytes = 0; run.count < MIN(left, 2 * RUN_RECORDS) && bytes < RUN_BYTES * 3 / 2;)
		bytes += run.items[run.count++].record->size;
	timeline->taken += run.count;
	return run;
}

void timeline_recycle(struct timeline *timeline, unsigned delay)
{
	const struct order *order = &timeline->order;
	bool is_empty = timeline->taken == order->waiting.count;

	reader_recycle_by_time(timeline->reader,
			       is_empty ? UINT64_MAX : order->waiting.items[timeline->taken].time,
			       delay);
}

void timeline_free(struct timeline *timeline)
{
	order_free(&timeline->order);
}
