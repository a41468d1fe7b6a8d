#include "perfdata/host.h"

#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/names.h"
#include "kernel/pmu.h"
#include "kernel/tracing_data.h"

static void describe_system(struct buffer *bodies)
{
	struct sysinfo memory = { 0 };
	struct utsname names = { 0 };

	uname(&names);
	sysinfo(&memory);
	put_sized_string(&bodies[FEATURE_HOSTNAME], names.nodename);
	put_sized_string(&bodies[FEATURE_OSRELEASE], names.release);
	put_sized_string(&bodies[FEATURE_VERSION], "sonde " SONDE_VERSION);
	put_sized_string(&bodies[FEATURE_ARCH], names.machine);
	put_u32(&bodies[FEATURE_NRCPUS], (uint32_t)get_nprocs_conf());
	put_u32(&bodies[FEATURE_NRCPUS], (uint32_t)get_nprocs());
	put_u64(&bodies[FEATURE_TOTAL_MEM], (uint64_t)memory.totalram * memory.mem_unit / KiB(1));
}

static void describe_cpu(struct buffer *body)
{
	static const char label[] = "model name\t: ";
	char first_cpu[KiB(1)];
	char *line = file_read_line(AT_FDCWD, "/proc/cpuinfo", first_cpu, sizeof first_cpu)
			     ? strstr(first_cpu, label)
			     : NULL;

	if (line)
		put_sized_string(body, strsep(&line, "\n") + strlen(label));
}

void features_describe_command_line(struct features *features, const char *const *arguments)
{
	struct buffer *body = &features->bodies[FEATURE_CMDLINE];
	uint32_t count = 0;

	body->size = 0;
	while (arguments[count])
		count++;
	put_u32(body, count);
	for (uint32_t i = 0; i < count; i++)
		put_sized_string(body, arguments[i]);
}

void features_describe_clock(struct features *features, clockid_t clock)
{
	struct buffer *bodies = features->bodies;
	struct timespec resolution = { 0 };

	clock_getres(clock, &resolution);
	put_u64(&bodies[FEATURE_CLOCKID], (uint64_t)resolution.tv_nsec);
	put_u32(&bodies[FEATURE_CLOCK_DATA], 1); /* version */
	put_u32(&bodies[FEATURE_CLOCK_DATA], (uint32_t)clock);
	put_u64(&bodies[FEATURE_CLOCK_DATA], clock_now(CLOCK_REALTIME));
	put_u64(&bodies[FEATURE_CLOCK_DATA], clock_now(clock));
}

static struct sonde_error *describe_pmus(struct buffer *body)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_load(&pmus));
	put_u32(body, (uint32_t)names_count(&pmus.names));
	for (const char *name = NULL; names_next(&pmus.names, &name);) {
		char path[PATH_MAX];

		snprintf(path, sizeof path, "%s/%s/type", pmus.path, name);
		put_u32(body, (uint32_t)file_read_number(AT_FDCWD, path, -1));
		put_sized_string(body, name);
	}
	return NULL;
}

struct sonde_error *features_describe_host(struct features *features,
					   const struct sonde_events *events)
{
	struct buffer *bodies = features->bodies;

	describe_system(bodies);
	describe_cpu(&bodies[FEATURE_CPUDESC]);
	TRY(describe_pmus(&bodies[FEATURE_PMU_MAPPINGS]));
	return tracing_data_build(events, &bodies[FEATURE_TRACING_DATA]);
}
