#include "perfdata/host.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/cpuid.h"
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

static void describe_cpu(struct buffer *bodies)
{
	struct cpu_identity cpu = cpu_identify();

	if (*cpu.model)
		put_sized_string(&bodies[FEATURE_CPUDESC], cpu.model);
	if (*cpu.id)
		put_sized_string(&bodies[FEATURE_CPUID], cpu.id);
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

/* The file `name` of a PMU, in a buffer that the next call reuses. */
static const char *path_in(const struct pmus *pmus, const char *pmu, const char *name,
			   struct buffer *path)
{
	path->size = 0;
	put_format(path, "%s/%s/%s", pmus->path, pmu, name);
	return buffer_text(path);
}

static void put_contents(struct buffer *body, int directory, const char *path)
{
	char text[KiB(4)];

	put_sized_string(body, file_read_line(directory, path, text, sizeof text) ? text : "");
}

/* Puts nothing if there are none. */
static struct sonde_error *put_caps(struct buffer *body, const char *folder)
{
	AUTO_CLOSE int directory = open(folder, O_PATH | O_CLOEXEC);
	AUTO_BUFFER struct buffer names = { 0 };

	if (directory >= 0)
		TRY(names_from_directory(directory, ".", &names));
	if (names.size)
		put_u32(body, (uint32_t)names_count(&names));
	for (const char *name = NULL; names_next(&names, &name);) {
		put_sized_string(body, name);
		put_contents(body, directory, name);
	}
	return NULL;
}

/* The PMU called cpu has a feature to itself. */
static struct sonde_error *describe_caps(const struct pmus *pmus, struct buffer *bodies)
{
	AUTO_BUFFER struct buffer path = { 0 }, others = { 0 };
	uint32_t count = 0;

	for (const char *name = NULL; names_next(&pmus->names, &name);) {
		size_t before = others.size;

		TRY(put_caps(equal(name, "cpu") ? &bodies[FEATURE_CPU_PMU_CAPS] : &others,
			     path_in(pmus, name, "caps", &path)));
		if (others.size > before) {
			put_sized_string(&others, name);
			count++;
		}
	}
	if (count) {
		put_u32(&bodies[FEATURE_PMU_CAPS], count);
		put_bytes(&bodies[FEATURE_PMU_CAPS], others.data, others.size);
	}
	return buffer_check(&others);
}

static void describe_kinds_of_core(const struct pmus *pmus, struct buffer *body)
{
	AUTO_BUFFER struct buffer path = { 0 };

	put_u32(body, (uint32_t)names_count(&pmus->cores));
	for (const char *name = NULL; names_next(&pmus->cores, &name);) {
		put_sized_string(body, name);
		put_contents(body, AT_FDCWD, path_in(pmus, name, "cpus", &path));
	}
}

static struct sonde_error *describe_pmus(struct buffer *bodies)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	AUTO_BUFFER struct buffer path = { 0 };
	struct buffer *types = &bodies[FEATURE_PMU_MAPPINGS];

	TRY(pmus_load(&pmus));
	put_u32(types, (uint32_t)names_count(&pmus.names));
	for (const char *name = NULL; names_next(&pmus.names, &name);) {
		put_u32(types, (uint32_t)file_read_number(AT_FDCWD,
							  path_in(&pmus, name, "type", &path), -1));
		put_sized_string(types, name);
	}
	if (pmus_are_hybrid(&pmus))
		describe_kinds_of_core(&pmus, &bodies[FEATURE_HYBRID_TOPOLOGY]);
	return describe_caps(&pmus, bodies);
}

/* Only the feature's presence counts, but the writer would leave it out if it were empty. */
void features_describe_branches(struct features *features)
{
	if (!features->bodies[FEATURE_BRANCH_STACK].size)
		put_u64(&features->bodies[FEATURE_BRANCH_STACK], 0);
}

static bool any_samples_branches(const struct sonde_events *events)
{
	vec_each(event, &events->list) {
		uint64_t kinds = event->attr.branch_sample_type;

		if (kinds && !(kinds & PERF_SAMPLE_BRANCH_CALL_STACK))
			return true;
	}
	return false;
}

struct sonde_error *features_describe_host(struct features *features,
					   const struct sonde_events *events)
{
	struct buffer *bodies = features->bodies;

	describe_system(bodies);
	describe_cpu(bodies);
	if (any_samples_branches(events))
		features_describe_branches(features);
	TRY(describe_pmus(bodies));
	return tracing_data_build(events, &bodies[FEATURE_TRACING_DATA]);
}
