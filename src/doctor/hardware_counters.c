/* Some hypervisors offer a PMU that counts nothing, so opening an event is not enough. */
#include <inttypes.h>
#include <sched.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"

enum {
	TURNS = 100000,
};

static struct sonde_error *count_loop(const struct bare_event *event, struct counter *counter)
{
	bare_enable(event);
	for (volatile int turn = 0; turn < TURNS; turn++)
		continue;
	bare_disable(event);
	return bare_read(event, counter);
}

struct sonde_error *check_hardware_counters(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { dummy_attr() };
	struct counter cycles;

	event.attr.type = PERF_TYPE_HARDWARE;
	event.attr.config = PERF_COUNT_HW_CPU_CYCLES;
	event.attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	TRY(bare_open(&event, 0));
	TRY(count_loop(&event, &cycles));
	/* On a hybrid CPU, the event runs on only one kind of core. */
	for (int cpu = 0; cpu < CPU_SETSIZE && !cycles.time_running; cpu++)
		if (move_to_cpu(cpu))
			TRY(count_loop(&event, &cycles));
	if (!cycles.time_running)
		return error_new(EBUSY,
				 "other events hold all of the PMU's counters" CURE
				 "stop other profilers, or sudo sysctl kernel.nmi_watchdog=0");
	return conclude(finding, ok_if(cycles.value),
			"the PMU counted %" PRIu64 " cycles for %d turns of a loop", cycles.value,
			TURNS);
}
