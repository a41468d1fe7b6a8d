#include "kernel/probe.h"

#include <stdio.h>

#include "abi/sample.h"
#include "base/file.h"
#include "kernel/diagnose.h"
#include "kernel/syscalls.h"

struct perf_event_attr dummy_attr(void)
{
	return (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER7,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

long perf_sysctl(const char *name, long otherwise)
{
	char path[80];

	snprintf(path, sizeof path, "/proc/sys/kernel/perf_event_%s", name);
	return file_read_number(AT_FDCWD, path, otherwise);
}

static bool opens(const struct perf_event_attr *attr)
{
	return sys_event_opens(attr, 0, -1);
}

/* Names the cure for all that the caller is after, so that one change is enough. */
static struct sonde_error *explain_refusal(const struct sonde_events *events, bool on_cpus,
					   int code)
{
	struct perf_event_attr wanted = dummy_attr();

	vec_each(event, &events->list) {
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			wanted.type = PERF_TYPE_TRACEPOINT;
		if (event_needs_kernel(event))
			wanted.exclude_kernel = 0;
	}
	return error_wrap(diagnose_open(&wanted, on_cpus ? -1 : 0, -1, code),
			  "cannot use perf_event");
}

struct sonde_error *probe_abilities(const struct sonde_events *events, bool on_cpus,
				    struct abilities *abilities)
{
	struct perf_event_attr plain = dummy_attr();
	struct perf_event_attr kernel = plain, lost = plain, build_ids = plain, read = plain;

	if (!opens(&plain))
		return explain_refusal(events, on_cpus, errno);
	kernel.exclude_kernel = 0;
	lost.read_format = FORMAT_LOST;
	build_ids.build_id = 1;
	read.inherit = 1;
	read.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	*abilities = (struct abilities){
		.kernel_mode = opens(&kernel),
		.lost_counts = opens(&lost),
		.build_ids = opens(&build_ids),
		.inherited_read = opens(&read),
	};
	return NULL;
}

bool probe_sample_type(uint64_t fields)
{
	struct perf_event_attr attr = dummy_attr();

	attr.sample_type = fields;
	return opens(&attr);
}

bool probe_sampling(const struct sonde_events *events)
{
	vec_each(event, &events->list) {
		struct perf_event_attr attr = dummy_attr();

		attr.type = event->attr.type;
		attr.config = event->attr.config;
		attr.sample_period = 1000000;
		if (!sys_event_opens(&attr, 0, cpus_from(&event->cpus, 0)))
			return false;
	}
	return true;
}
