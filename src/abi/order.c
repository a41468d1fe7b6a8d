#include "abi/order.h"

struct sonde_error *order_add(struct order *order, const struct perf_event_header *record,
			      uint64_t time)
{
	if (time == UINT64_MAX) /* like 0, it stands for no time */
		time = 0;
	TRY_ALLOC(vec_push(&order->waiting,
			   (struct ordered_record){ time, order->arrivals++, record }));
	order->unsorted |= time < order->newest;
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

static int by_time(const void *left, const void *right)
{
	const struct ordered_record *a = left, *b = right;

	return compare_u64(a->time, b->time) ?: compare_u64(a->arrival, b->arrival);
}

size_t order_released(struct order *order)
{
	size_t count = 0;

	if (order->unsorted)
		vec_sort(&order->waiting, by_time);
	order->unsorted = false;
	while (count < order->waiting.count &&
	       order->waiting.items[count].time <= order->released_until)
		count++;
	return count;
}

void order_drop(struct order *order, size_t count)
{
	vec_remove(&order->waiting, 0, count);
}

void order_free(struct order *order)
{
	vec_free(&order->waiting);
}
