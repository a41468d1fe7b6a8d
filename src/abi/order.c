#include "abi/order.h"

#include "base/sort.h"

struct sonde_error *order_add(struct order *order, const struct perf_event_header *record,
			      uint64_t time)
{
	TRY_ALLOC(vec_push(&order->waiting, (struct ordered_record){ time, record }));
	order->newest = MAX(order->newest, time);
	return NULL;
}

void order_end_round(struct order *order)
{
	order->released_until = order->newest_of_last_round;
	order->newest_of_last_round = order->newest;
}

void order_end(struct order *order)
{
	order->released_until = UINT64_MAX;
}

struct sonde_error *order_released(struct order *order, size_t *count)
{
	TRY_ALLOC(vec_sort_by_key(&order->waiting));
	*count = partition_point(i, order->waiting.count,
				 order->waiting.items[i].time <= order->released_until);
	return NULL;
}

void order_drop(struct order *order, size_t count)
{
	vec_remove(&order->waiting, 0, count);
}

void order_free(struct order *order)
{
	vec_free(&order->waiting);
}
