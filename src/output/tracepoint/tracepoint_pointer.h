/* The kernel's extensions of %p: functions, network addresses and UUIDs. */
#pragma once

#include "output/tracepoint/tracepoint_value.h"

/* `style` is what follows the "%p", such as "S" or "I6c". */
void put_pointer(struct buffer *out, const char *style, const struct trace_value *value,
		 const struct trace_record *record);
