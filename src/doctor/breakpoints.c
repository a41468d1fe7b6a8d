/* Some hypervisors take a watchpoint and never fire it. */
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"

enum {
	WRITES = 16,
};

struct sonde_error *check_breakpoints(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { dummy_attr() };
	volatile uint64_t watched = 0;
	struct counter hits;

	event.attr.type = PERF_TYPE_BREAKPOINT;
	event.attr.config = 0;
	event.attr.bp_type = HW_BREAKPOINT_W;
	event.attr.bp_addr = (uintptr_t)&watched;
	event.attr.bp_len = sizeof watched;
	TRY(bare_open(&event, 0));
	bare_enable(&event);
	while (watched < WRITES)
		watched++;
	bare_disable(&event);
	TRY(bare_read(&event, &hits));
	return conclude(finding, ok_if(hits.value == WRITES),
			"a watchpoint counted %" PRIu64 " of %d writes", hits.value, WRITES);
}
