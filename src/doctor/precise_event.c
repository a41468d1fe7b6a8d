#include "doctor/precise_event.h"

#include <sched.h>

#include "kernel/missing.h"

/* On a hybrid CPU a name stands for an event of each kind of core. NULL if we can run on none. */
static const struct event *move_to_event(const struct sonde_events *events, enum precise_unit unit)
{
	int here = MAX(sched_getcpu(), 0);

	for (int step = 0; step < CPU_SETSIZE; step++) {
		int cpu = (here + step) % CPU_SETSIZE;

		vec_each(event, &events->list)
			if (event->unit == unit && event_counts_on(event, cpu) && move_to_cpu(cpu))
				return event;
	}
	return NULL;
}

struct sonde_error *precise_open(struct bare_event *bare, const char *name, enum precise_unit unit)
{
	CLEANUP(events_clear) struct sonde_events events = { 0 };

	TRY(sonde_events_add(&events, name));
	vec_each(event, &events.list) {
		event->attr.sample_period = bare->attr.sample_period;
		event->attr.sample_type = bare->attr.sample_type;
		event->attr.wakeup_events = bare->attr.wakeup_events;
		event->attr.disabled = 1;
	}
	TRY(rules_find_units(&events));
	if (!events_use(&events, unit))
		return missing_unit(unit, ENOENT);
	TRY(rules_apply(&events));

	const struct event *event = move_to_event(&events, unit);

	if (!event)
		return error_new(ENODEV, "this process may run on none of the CPUs that have %s",
				 name);
	bare->attr = event->attr;
	return bare_open(bare, 0);
}
