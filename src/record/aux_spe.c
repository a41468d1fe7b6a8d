/* The AUXTRACE_INFO of Arm SPE. A decoder needs the CPU's model to tell where data came from. */
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/cpuid.h"
#include "kernel/pmu.h"
#include "record/aux_records.h"

enum {
	VERSION_BY_CPU = 2,
	HEADER_WORDS = 4,
	CPU_PARAMETERS = 3,
};

#define CPU_MAGIC UINT64_C(0x1010101010101010)

static uint64_t midr_of(int cpu)
{
	char path[PATH_MAX], text[32];

	snprintf(path, sizeof path, "%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
		 sysfs_root(), cpu);
	return file_read_line(AT_FDCWD, path, text, sizeof text) ? strtoull(text, NULL, 16) : 0;
}

/* NULL for a CPU that is not traced. */
static const struct event *tracer_of(const struct sonde_sampler *sampler, int cpu)
{
	vec_each(event, &sampler->set.events.list)
		if (event->unit == UNIT_SPE && event_counts_on(event, cpu))
			return cpus_has(&sampler->sampled_cpus, cpu) ? event : NULL;
	return NULL;
}

static bool all_match_cpuid(const struct sonde_sampler *sampler)
{
	const uint64_t variant_and_revision = 0xf0000f;
	uint64_t cpuid = strtoull(cpu_identify().id, NULL, 16);

	cpus_each(cpu, &sampler->sampled_cpus)
		if (tracer_of(sampler, cpu) && (midr_of(cpu) ^ cpuid) & ~variant_and_revision)
			return false;
	return true;
}

static struct sonde_error *put_cpu(struct buffer *out, struct pmus *pmus, int cpu,
				   const struct event *tracer)
{
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };

	TRY(pmu_open_for(pmus, &tracer->attr, &pmu));
	put_u64(out, CPU_MAGIC);
	put_u64(out, (uint64_t)cpu);
	put_u64(out, CPU_PARAMETERS);
	put_u64(out, midr_of(cpu));
	put_u64(out, tracer->attr.type);
	put_u64(out, (uint64_t)MAX(pmu_cap(&pmu, "min_interval"), 0));
	return NULL;
}

static struct sonde_error *put_each_cpu(struct buffer *out, const struct sonde_sampler *sampler,
					uint32_t type)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	uint64_t count = 0;

	cpus_each(cpu, &sampler->sampled_cpus)
		count += tracer_of(sampler, cpu) != NULL;
	put_u64(out, VERSION_BY_CPU);
	put_u64(out, HEADER_WORDS);
	put_u64(out, type);
	put_u64(out, count);
	cpus_each(cpu, &sampler->sampled_cpus)
		if (tracer_of(sampler, cpu))
			TRY(put_cpu(out, &pmus, cpu, tracer_of(sampler, cpu)));
	return NULL;
}

/* perf before 6.13 reads only the short form, in which the feature CPUID stands for every CPU. */
static struct sonde_error *put_info(struct buffer *out, const struct sonde_sampler *sampler)
{
	uint32_t type = sampler->set.events.list.items->attr.type; /* SPE's events come first */

	if (!all_match_cpuid(sampler))
		return put_each_cpu(out, sampler, type);
	put_u64(out, type);
	put_u64(out, !(sampler->options.flags & SONDE_RING_PER_THREAD)); /* a buffer for each CPU */
	return NULL;
}

const struct trace_source spe_source = { UNIT_SPE, TRACE_ARM_SPE, put_info };
