/* The described machine's PMUs, and which of them takes an attr. */
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>

#include "base/file.h"
#include "simulated.h"

static struct sim_pmu pmus[16];
static size_t pmu_count;

uint64_t setting(const char *name)
{
	return strtoull(getenv(name) ?: "0", NULL, 0);
}

bool pmu_has(const struct sim_pmu *pmu, const char *file)
{
	return faccessat(pmu->directory, file, F_OK, 0) == 0;
}

long pmu_number(const struct sim_pmu *pmu, const char *file)
{
	return file_read_number(pmu->directory, file, 0);
}

bool pmu_covers(const struct sim_pmu *pmu, int cpu)
{
	return cpu < 0 || !cpus_count(&pmu->cpus) || cpus_has(&pmu->cpus, cpu);
}

static const struct driver *driver_of(const struct sim_pmu *pmu)
{
	static const struct {
		const char *pattern;
		const struct driver *driver;
	} drivers[] = { { "cpu*", &intel_driver },
			{ "ibs_*", &ibs_driver },
			{ "armv[89]_*", &arm_driver },
			{ "arm_spe_*", &spe_driver },
			{ "cs_etm", &etm_driver } };

	if (equal(pmu->name, "cpu") && !pmu_has(pmu, "caps/pmu_name"))
		return &amd_driver;
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		if (fnmatch(drivers[i].pattern, pmu->name, 0) == 0)
			return drivers[i].driver;
	return NULL;
}

static void add_pmu(const char *path)
{
	struct sim_pmu *pmu = &pmus[pmu_count];

	snprintf(pmu->name, sizeof pmu->name, "%s", basename(path));
	pmu->directory = open(path, O_PATH | O_CLOEXEC);
	pmu->driver = driver_of(pmu);
	if (!pmu->driver) {
		close(pmu->directory);
		return;
	}
	pmu->type = (uint32_t)pmu_number(pmu, "type");
	sonde_error_free(
		cpus_read(pmu->directory, pmu_has(pmu, "cpus") ? "cpus" : "cpumask", &pmu->cpus));
	pmu_count++;
}

__attribute__((constructor)) static void load_machine(void)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };

	snprintf(pattern, sizeof pattern, "%s/bus/event_source/devices/*",
		 getenv("SYSFS_PATH") ?: "/nowhere");
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && pmu_count < ARRAY_SIZE(pmus); i++)
		add_pmu(found.gl_pathv[i]);
	globfree(&found);
}

const struct sim_pmu *pmu_named(const char *name)
{
	for (const struct sim_pmu *pmu = pmus; pmu < pmus + pmu_count; pmu++)
		if (equal(pmu->name, name))
			return pmu;
	return NULL;
}

const struct sim_pmu *pmu_for(const struct perf_event_attr *attr, int cpu)
{
	uint64_t type = is_generic(attr) ? attr->config >> 32 ?: PERF_TYPE_RAW : attr->type;

	/* On x86 one core PMU has the raw type. On Arm each is offered such an event in turn. */
	for (const struct sim_pmu *pmu = pmus; pmu < pmus + pmu_count; pmu++)
		if (pmu->type == type ||
		    (type == PERF_TYPE_RAW && pmu->driver == &arm_driver && pmu_covers(pmu, cpu)))
			return pmu;
	return NULL;
}
