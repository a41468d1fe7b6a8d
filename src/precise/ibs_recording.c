#include "precise/ibs_recording.h"

#include "precise/access.h"

/* From "AuthenticAMD,25,17,1". */
static struct sonde_ibs_cpu read_cpu(struct cursor body)
{
	const char *numbers = strchr(take_sized_string(&body), ',');
	struct sonde_ibs_cpu cpu = { 0 };
	char *end;

	if (!numbers)
		return cpu;
	cpu.family = (uint32_t)strtoul(numbers + 1, &end, 10);
	cpu.model = *end == ',' ? (uint32_t)strtoul(end + 1, NULL, 10) : 0;
	return cpu;
}

static uint32_t capability_named(const char *name)
{
	if (equal(name, "zen4_ibs_extensions"))
		return SONDE_IBS_CAN_ZEN4;
	if (equal(name, "ldlat"))
		return SONDE_IBS_CAN_LATENCY_FILTER;
	if (equal(name, "dtlb_pgsize"))
		return SONDE_IBS_CAN_PAGE_SIZE;
	if (equal(name, "rmtsocket") || equal(name, "strmst"))
		return SONDE_IBS_CAN_STREAMING_AND_SOCKET;
	return 0;
}

/* Each PMU's name follows its capabilities. */
static uint32_t read_capabilities(struct cursor body)
{
	for (uint32_t pmus = take_u32(&body); pmus && !body.overrun; pmus--) {
		uint32_t capabilities = 0;

		for (uint32_t count = take_u32(&body); count && !body.overrun; count--) {
			capabilities |= capability_named(take_sized_string(&body));
			take_sized_string(&body);
		}
		if (equal(take_sized_string(&body), "ibs_op"))
			return capabilities;
	}
	return 0;
}

struct recorded_ibs recorded_ibs_of(const struct features *features)
{
	struct cursor pmus = feature_body(features, FEATURE_PMU_MAPPINGS);
	struct recorded_ibs ibs = { .cpu = read_cpu(feature_body(features, FEATURE_CPUID)) };

	ibs.cpu.capabilities = read_capabilities(feature_body(features, FEATURE_PMU_CAPS));
	for (uint32_t count = take_u32(&pmus); count && !pmus.overrun; count--) {
		uint32_t type = take_u32(&pmus);
		const char *name = take_sized_string(&pmus);

		if (equal(name, "ibs_fetch"))
			ibs.fetch_type = type;
		else if (equal(name, "ibs_op"))
			ibs.op_type = type;
	}
	return ibs;
}

struct recorded_ibs recorded_ibs_for(const struct features *features,
				     const struct perf_event_attr *attr)
{
	return may_have_ibs_registers(attr) ? recorded_ibs_of(features)
					    : (struct recorded_ibs){ 0 };
}

bool has_fetch_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr)
{
	return ibs->fetch_type && attr->sample_type & PERF_SAMPLE_RAW &&
	       attr->type == ibs->fetch_type;
}

/* The kernel hands precise events of the core's PMU on to ibs_op. */
bool has_op_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr)
{
	bool is_of_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW;

	return ibs->op_type && attr->sample_type & PERF_SAMPLE_RAW &&
	       (attr->type == ibs->op_type || (is_of_core && attr->precise_ip));
}

/* Before Linux 6.1, the driver left these fields empty even if they were asked for. */
static struct sonde_access fill_gaps(struct sonde_access sampled, const struct sonde_ibs_op *op)
{
	struct sonde_access derived = { sizeof derived };

	if (!sonde_ibs_op_access(op, &derived))
		return sampled;

	struct sonde_access access = sampled.operation ? sampled : derived;

	access.address = sampled.address ?: derived.address;
	access.physical_address = sampled.physical_address ?: derived.physical_address;
	access.page_size = sampled.page_size ?: derived.page_size;
	access.latency = sampled.latency ?: derived.latency;
	access.instruction_latency = sampled.instruction_latency ?: derived.instruction_latency;
	return access;
}

/* `op` is left as it is unless the sample has registers. */
static struct sonde_access decode(const struct recorded_ibs *ibs,
				  const struct perf_event_attr *attr,
				  const struct sonde_sample *sample, struct sonde_ibs_op *op)
{
	struct sonde_access sampled = { sizeof sampled };

	sonde_access_decode(attr, sample, &sampled);
	return has_op_registers(ibs, attr) && sonde_ibs_op_decode(sample->raw, ibs->cpu, op)
		       ? fill_gaps(sampled, op)
		       : sampled;
}

struct sonde_access recorded_access(const struct recorded_ibs *ibs,
				    const struct perf_event_attr *attr,
				    const struct sonde_sample *sample)
{
	return decode(ibs, attr, sample, &(struct sonde_ibs_op){ sizeof(struct sonde_ibs_op) });
}

void complete_from_registers(const struct recorded_ibs *ibs, const struct perf_event_attr *attr,
			     struct sonde_sample *sample)
{
	if (!has_op_registers(ibs, attr))
		return;

	struct sonde_ibs_op op = { sizeof op };
	struct sonde_access access = decode(ibs, attr, sample, &op);
	union perf_sample_weight parts = { .var1_dw = (uint32_t)access.latency,
					   .var2_w = (uint16_t)access.instruction_latency,
					   .var3_w = (uint16_t)access.retire_latency };

	sample->address = access.address;
	sample->physical_address = access.physical_address;
	sample->data_page_size = access.page_size;
	sample->data_source = access.data_source;
	sample->weight = has_weight_parts(attr) ? parts.full : access.latency;
	sample->transaction |= op.is_load && op.is_store ? LOAD_ALSO_STORES : 0;
}
