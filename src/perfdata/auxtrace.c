#include "perfdata/auxtrace.h"

struct trace_clock take_trace_clock(struct cursor *body)
{
	struct trace_clock clock;

	clock.shift = take_u64(body);
	clock.multiplier = take_u64(body);
	clock.zero = take_u64(body);
	if (body->overrun || clock.shift >= 64)
		return (struct trace_clock){ 0 };
	clock.start = take_u64(body);
	clock.mask = take_u64(body);
	take_u8(body);
	if (!take_u8(body)) { /* it is not short, or the record is too old to say */
		clock.start = 0;
		clock.mask = UINT64_MAX;
	}
	return clock;
}
