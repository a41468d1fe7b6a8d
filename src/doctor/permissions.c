/* What this user may profile. The events count nothing and are never enabled. */
#include "doctor/bare_event.h"
#include "doctor/check.h"

static struct sonde_error *may_open(struct finding *finding, pid_t tid, bool with_kernel,
				    const char *subject)
{
	AUTO_EVENT struct bare_event event = { dummy_attr() };

	event.attr.exclude_kernel = !with_kernel;
	TRY(bare_open(&event, tid));
	return conclude(finding, CHECK_OK, "this user may profile %s", subject);
}

struct sonde_error *check_perf_event(struct finding *finding)
{
	return may_open(finding, 0, false, "its own processes");
}

struct sonde_error *check_kernel_profiling(struct finding *finding)
{
	return may_open(finding, 0, true, "the kernel");
}

struct sonde_error *check_whole_cpus(struct finding *finding)
{
	return may_open(finding, -1, false, "whole CPUs, with -a and -C");
}
