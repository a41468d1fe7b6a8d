/* Recording a tracepoint takes both tracefs and the right to its raw data. */
#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "kernel/tracefs.h"

struct sonde_error *check_tracepoints(struct finding *finding)
{
	CLEANUP(tracepoints_free) struct tracepoints found = { 0 };
	AUTO_EVENT struct bare_event event = { dummy_attr() };
	AUTO_CLOSE int tracefs = -1;

	TRY(tracefs_open(&tracefs));
	TRY(tracefs_match(tracefs, "sched", "sched_process_exec", &found));
	if (!found.list.count)
		return error_new(ENOENT, "tracefs lists none of the scheduler's tracepoints" CURE
					 "use a kernel built with CONFIG_EVENT_TRACING");
	event.attr.type = PERF_TYPE_TRACEPOINT;
	event.attr.config = found.list.items[0].id;
	event.attr.sample_period = 1;
	event.attr.sample_type = PERF_SAMPLE_RAW;
	TRY(bare_open(&event, 0));
	return conclude(finding, CHECK_OK, "this user may record tracepoints, with their fields");
}
