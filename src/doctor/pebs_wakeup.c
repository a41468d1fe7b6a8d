/*
 * With a fixed period, PEBS may keep hundreds of samples before it interrupts. It must not if a
 * wakeup every N samples is asked for.
 */
#include <poll.h>

#include "doctor/check.h"
#include "doctor/precise_event.h"
#include "doctor/workloads.h"

enum {
	BATCH = 4,
	WAKEUPS = 8,
	PERIOD = 200003,
	LOADS_PER_LOOK = 10000, /* far less than a period */
	RING_SIZE = KiB(64),	/* half of it, which wakes a reader too, is more than PEBS keeps */
};

struct tally {
	size_t samples, wakeups, on_time;
};

/* It never sleeps or stops the event, as either makes the kernel empty the hardware's buffer. */
static struct tally spin_and_look(struct bare_event *event)
{
	struct tally tally = { 0 };
	uint64_t deadline = precise_deadline();

	bare_enable(event);
	while (tally.wakeups < WAKEUPS && has_time_left(deadline)) {
		load_loop(LOADS_PER_LOOK);
		if (poll(&(struct pollfd){ event->fd, POLLIN }, 1, 0) <= 0)
			continue;

		size_t samples = bare_drain(event, PERF_RECORD_SAMPLE);

		/* A wakeup finds nothing if the previous drain has taken its samples. */
		tally.wakeups += samples > 0;
		tally.on_time += samples >= BATCH && samples < 2 * (size_t)BATCH;
		tally.samples += samples;
	}
	bare_disable(event);
	return tally;
}

struct sonde_error *check_pebs_wakeup(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = {
		{ .sample_period = PERIOD, .sample_type = PERF_SAMPLE_IP, .wakeup_events = BATCH },
	};

	TRY(precise_open(&event, "cycles:up", UNIT_PEBS));
	TRY(bare_map(&event, RING_SIZE));

	struct tally tally = spin_and_look(&event);

	if (!tally.wakeups)
		return conclude(finding, CHECK_FAILED, "%zu precise samples gave no wakeup",
				bare_drain(&event, PERF_RECORD_SAMPLE));
	if (2 * tally.on_time < tally.wakeups)
		return conclude(finding, CHECK_FAILED,
				"with wakeup_events=%d, precise samples came %zu to a wakeup: the "
				"kernel lets PEBS batch them" CURE
				"use Linux 5.1 or later, or sample at a frequency",
				BATCH, tally.samples / tally.wakeups);
	return conclude(finding, CHECK_OK,
			"with wakeup_events=%d, %zu precise samples gave %zu wakeups", BATCH,
			tally.samples, tally.wakeups);
}
