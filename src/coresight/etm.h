/* ETMv4 and ETE trace as branches, exceptions and gaps. It does no I/O, and knows no processes. */
#pragma once

#include "base/error.h"
#include "coresight/flow.h"

/* The registers of a trace unit, as sysfs and AUXTRACE_INFO have them. */
struct etm_unit {
	bool is_ete;
	uint32_t configr, trace_id, idr0, idr1, idr2, idr8, authstatus, devarch;
};

/* A taken branch, an exception's entry or return, or a gap (at `from`, if that is known). */
struct etm_branch {
	uint64_t from, to; /* 0 where it is not known */
	uint16_t flags;	   /* a sum of `enum branch_flag`; 0 of a gap */
	struct flow_facts facts;
};

/* Bits of TRCCONFIGR. */
enum {
	ETM_CONTEXT_IDS = 1 << 6,
	ETM_VMIDS = 1 << 7,
	ETM_TIMESTAMPS = 1 << 11,
	ETM_VMID_IS_THREAD = 1 << 15, /* the kernel runs at EL2 */
};

/* Gives how many bytes it has read, 0 if there is no code at the address. */
typedef size_t etm_code_reader(void *context, uint64_t address, void *bytes, size_t size);
typedef struct sonde_error *etm_branch_sink(void *context, const struct etm_branch *branch);

/* One unbroken stretch of trace: what one AUX record tells of. */
struct etm_job {
	struct etm_unit unit;
	const void *bytes;
	size_t size;
	bool is_framed; /* then only the bytes of the unit's trace ID count */
	etm_code_reader *read_code;
	etm_branch_sink *sink;
	void *context; /* of those two */
};

/* Fails if OpenCSD is not installed, or the sink does. Damage is a gap. */
MUST_CHECK struct sonde_error *etm_decode(const struct etm_job *job);
