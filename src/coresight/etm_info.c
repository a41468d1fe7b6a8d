#include "coresight/etm_info.h"

#include <inttypes.h>

#include "coresight/deframe.h"

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)
#define ADVICE "; --no-itrace reads the rest"

enum {
	NEWEST_VERSION = 2,
	LEAST_PARAMETERS = 7,
	LAST_TRACE_ID = 0x6f,
	KERNEL_CLOCK = 1, /* of TS_SOURCE: the virtual counter */
};

static struct sonde_error *damaged(void)
{
	return error_new(EBADMSG, "the description of its CoreSight trace is damaged" ADVICE);
}

static struct sonde_error *refuse_old_unit(struct cursor parameters)
{
	take_array(&parameters, 3, sizeof(uint64_t));

	bool is_ptm = (take_u64(&parameters) >> 8 & 0xf) == 3; /* the major version in ETMIDR */

	return error_new(ENOTSUP,
			 "its CoreSight trace is %s, and only ETMv4 and ETE are decoded" ADVICE,
			 is_ptm ? "PTM" : "ETMv3");
}

static struct sonde_error *take_cpu(struct cursor *words, uint64_t version, struct etm_cpu *cpu)
{
	struct etm_unit *unit = &cpu->unit;
	uint32_t *const registers[] = { &unit->configr,	   &unit->trace_id, &unit->idr0,
					&unit->idr1,	   &unit->idr2,	    &unit->idr8,
					&unit->authstatus, &unit->devarch };
	uint64_t magic = take_u64(words);

	cpu->number = (int32_t)take_u64(words);
	unit->is_ete = magic == ETE_MAGIC;

	uint64_t count = version ? take_u64(words) : LEAST_PARAMETERS;

	if (magic == ETM3_MAGIC)
		return refuse_old_unit(*words);

	struct cursor parameters = take_cursor(words, MIN(count, UINT32_MAX) * sizeof(uint64_t));

	for (size_t i = 0; i < LEAST_PARAMETERS + (size_t)unit->is_ete; i++)
		*registers[i] = (uint32_t)take_u64(&parameters);
	if (parameters.overrun || (magic != ETM4_MAGIC && !unit->is_ete))
		return damaged();
	unit->trace_id %= TRACE_IDS; /* perf keeps a flag above it */
	cpu->has_kernel_clock = take_u64(&parameters) == KERNEL_CLOCK;
	return NULL;
}

struct sonde_error *etm_info_read(struct etm_info *info, struct cursor words)
{
	uint64_t version = take_u64(&words);
	uint32_t count = take_u32(&words);

	*info = (struct etm_info){ .pmu_type = take_u32(&words) };
	take_u64(&words); /* whether these are snapshots, which each AUX record says too */
	if (version > NEWEST_VERSION)
		return error_new(ENOTSUP,
				 "its CoreSight metadata has version %" PRIu64
				 ", and the newest known is %d" ADVICE,
				 version, NEWEST_VERSION);
	for (uint32_t i = 0; i < count; i++) {
		struct etm_cpu cpu = { 0 };

		TRY(take_cpu(&words, version, &cpu));
		TRY_ALLOC(vec_push(&info->cpus, cpu));
	}
	return count ? NULL : damaged();
}

struct etm_cpu *etm_cpu_by_number(const struct etm_info *info, int32_t number)
{
	vec_each(cpu, &info->cpus)
		if (cpu->number == number)
			return cpu;
	return NULL;
}

void etm_info_set_hardware_id(struct etm_info *info, int32_t number, uint64_t hardware_id)
{
	struct etm_cpu *cpu = etm_cpu_by_number(info, number);
	unsigned major = (unsigned)(hardware_id >> 60), minor = hardware_id >> 56 & 0xf;

	if (!cpu || major)
		return;
	info->has_hardware_ids = cpu->has_hardware_id = true;
	cpu->unit.trace_id = hardware_id % TRACE_IDS;
	cpu->sink = minor ? (uint32_t)(hardware_id >> 8) : 0;
}

struct etm_cpu *etm_cpu_by_id(const struct etm_info *info, uint8_t id,
			      const struct etm_cpu *neighbour)
{
	bool knows_sink = neighbour && neighbour->has_hardware_id;

	vec_each(cpu, &info->cpus)
		if (cpu->unit.trace_id == id && id && id <= LAST_TRACE_ID &&
		    cpu->has_hardware_id == info->has_hardware_ids &&
		    (!knows_sink || cpu->sink == neighbour->sink))
			return cpu;
	return NULL;
}
