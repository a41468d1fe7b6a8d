/* The trace units of a recording: what AUXTRACE_INFO and AUX_OUTPUT_HW_ID records say of them. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "coresight/etm.h"

struct etm_cpu {
	int32_t number;
	struct etm_unit unit;
	bool has_kernel_clock;
	bool has_hardware_id; /* which has replaced the unit's */
	uint32_t sink;	      /* within which that is unique */
};

struct etm_info {
	uint32_t pmu_type;
	bool has_hardware_ids;
	VEC(struct etm_cpu) cpus; /* at least one */
};

/* `words` follow the type of the trace. Free the CPUs even if this fails. */
MUST_CHECK struct sonde_error *etm_info_read(struct etm_info *info, struct cursor words);
void etm_info_set_hardware_id(struct etm_info *info, int32_t number, uint64_t hardware_id);

/* These give NULL if there is none. `neighbour` traces into the same sink, or is NULL. */
struct etm_cpu *etm_cpu_by_number(const struct etm_info *info, int32_t number);
struct etm_cpu *etm_cpu_by_id(const struct etm_info *info, uint8_t id,
			      const struct etm_cpu *neighbour);
