/* The user's other profilers share the allowance, so only trying tells how much is left. */
#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "kernel/diagnose.h"
#include "kernel/ring.h"
#include "record/limits.h"

enum {
	AMPLE_RING = MiB(4),
	ALL_RINGS = MiB(64), /* more would take too long */
};

static struct sonde_error *map_rings(size_t size, size_t count)
{
	AUTO_FREE struct bare_event *events = calloc(count, sizeof *events);
	struct sonde_error *error = NULL;

	TRY_ALLOC(events);
	for (struct bare_event *event = events; event < events + count && !error; event++) {
		event->attr = dummy_attr();
		error = bare_open(event, 0);
		if (!error && !ring_map(&event->ring, event->fd, size))
			error = diagnose_map(size, count, errno);
	}
	for (size_t i = 0; i < count; i++)
		bare_close(&events[i]);
	return error;
}

struct sonde_error *check_locked_memory(struct finding *finding)
{
	struct sonde_error *error;
	struct cpus online;

	TRY(cpus_online(&online));
	raise_limits();

	size_t count = cpus_count(&online), wanted = AMPLE_RING;

	while (wanted > USUAL_RING && wanted * count > ALL_RINGS)
		wanted /= 2;

	size_t size = wanted;

	for (; (error = map_rings(size, count)); size /= 2) {
		if (size == USUAL_RING || sonde_error_code(error) != ENOMEM)
			return error;
		sonde_error_free(error);
	}
	return conclude(finding, CHECK_OK, "each CPU can have a ring of %zu KiB%s", size / KiB(1),
			size < wanted ? "; for larger ones, raise ulimit -l" : "");
}
