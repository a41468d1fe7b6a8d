/* The AUXTRACE_INFO of CoreSight: the registers of each CPU's trace unit. */
#include "kernel/pmu_etm.h"
#include "record/aux_records.h"

enum {
	VERSION_WITH_FIXED_IDS = 1, /* the last that perf 6.1 reads */
	VERSION_WITH_HARDWARE_IDS = 2,
	ETM4_PARAMETERS = 8,
};

#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

static void put_unit(struct buffer *out, int cpu, const struct etm_registers *unit)
{
	put_u64(out, unit->is_ete ? ETE_MAGIC : ETM4_MAGIC);
	put_u64(out, (uint64_t)cpu);
	put_u64(out, ETM4_PARAMETERS + unit->is_ete);
	put_u64(out, unit->configuration);
	put_u64(out, etm_usual_trace_id(cpu));
	put_u64(out, unit->idr0);
	put_u64(out, unit->idr1);
	put_u64(out, unit->idr2);
	put_u64(out, unit->idr8);
	put_u64(out, unit->authentication);
	if (unit->is_ete)
		put_u64(out, unit->architecture);
	put_u64(out, (uint64_t)unit->timestamp_source);
}

static struct sonde_error *put_info(struct buffer *out, const struct sonde_sampler *sampler)
{
	const struct event *tracer = sampler->set.events.list.items; /* it comes first */
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	struct cpus traced = sampler->sampled_cpus;
	bool ids_are_usual = true;
	struct etm_registers unit;

	for (size_t i = 0; i < ARRAY_SIZE(traced.words); i++)
		traced.words[i] &= tracer->cpus.words[i];
	cpus_each(cpu, &traced)
		ids_are_usual &= etm_usual_trace_id(cpu) <= HIGHEST_TRACE_ID;
	put_u64(out, ids_are_usual ? VERSION_WITH_FIXED_IDS : VERSION_WITH_HARDWARE_IDS);
	put_u64(out, (uint64_t)tracer->attr.type << 32 | cpus_count(&traced));
	put_u64(out, sampler->overwrites_aux);
	TRY(pmu_open_for(&pmus, &tracer->attr, &pmu));
	cpus_each(cpu, &traced) {
		TRY(etm_read_unit(&pmu, tracer, cpu, &unit));
		put_unit(out, cpu, &unit);
	}
	return NULL;
}

const struct trace_source etm_source = { UNIT_ETM, TRACE_CORESIGHT, put_info };
