/*
 * The registers of AMD's Instruction-Based Sampling, which `ibs_fetch` and `ibs_op` events give as
 * PERF_SAMPLE_RAW. These functions work on any machine, and are async-signal-safe.
 *
 * In each struct the caller sets `size`, so that it can grow. Members hold what the registers hold.
 * One that is listed under a HAS bit means nothing unless `valid` has that bit: the CPU may lack
 * it, it may not apply to the sample, or an erratum may spoil it. Latencies are in cycles.
 */
#ifndef SONDE_IBS_H
#define SONDE_IBS_H

#include <sonde/access.h>

/* The bits of CPUID 0x8000001b, which each sample starts with, that affect decoding. */
enum sonde_ibs_capability {
	SONDE_IBS_CAN_BRANCH_TARGET = 1 << 5,
	SONDE_IBS_CAN_FUSED_BRANCH = 1 << 8,
	SONDE_IBS_CAN_FETCH_EXTENDED = 1 << 9,
	SONDE_IBS_CAN_OP_DATA4 = 1 << 10,
	SONDE_IBS_CAN_ZEN4 = 1 << 11,
	SONDE_IBS_CAN_LATENCY_FILTER = 1 << 12,
	SONDE_IBS_CAN_STREAMING_AND_SOCKET = 1 << 16,
	SONDE_IBS_CAN_PAGE_SIZE = 1 << 19,
};

/* The CPU that took the samples, as /proc/cpuinfo numbers it. All zeroes has no errata. */
struct sonde_ibs_cpu {
	uint32_t family, model;
	uint32_t capabilities; /* any that it is known to have, beyond those in the sample */
};

enum sonde_ibs_fetch_part {
	SONDE_IBS_FETCH_HAS_LATENCY = 1 << 0,
	SONDE_IBS_FETCH_HAS_TLB = 1 << 1,
	SONDE_IBS_FETCH_HAS_ICACHE = 1 << 2,
	SONDE_IBS_FETCH_HAS_L2 = 1 << 3,
	SONDE_IBS_FETCH_HAS_OP_CACHE_AND_L3 = 1 << 4,
	SONDE_IBS_FETCH_HAS_L3_FILTER = 1 << 5,
	SONDE_IBS_FETCH_HAS_PHYSICAL = 1 << 6,
	SONDE_IBS_FETCH_HAS_REFILL = 1 << 7,
};

/* One fetch of instructions, which may never have run. */
struct sonde_ibs_fetch {
	size_t size;
	uint32_t capabilities, valid;
	uint64_t control, extended_control; /* the whole registers */

	uint64_t address;
	uint32_t max_count, count; /* of fetches */
	bool is_randomized, is_complete;

	bool l3_miss_only;	       /* HAS_L3_FILTER */
	bool l1_tlb_miss, l2_tlb_miss; /* HAS_TLB */
	bool icache_miss;	       /* HAS_ICACHE */
	bool l2_miss;		       /* HAS_L2 */
	bool op_cache_miss, l3_miss;   /* HAS_OP_CACHE_AND_L3 */
	uint16_t latency;	       /* HAS_LATENCY */
	uint16_t tlb_refill_latency;   /* HAS_REFILL */

	/* HAS_PHYSICAL. The page size is in bytes, or 0 if its code is reserved. */
	uint64_t physical_address, page_size;
};

enum sonde_ibs_op_part {
	SONDE_IBS_OP_HAS_IP = 1 << 0,
	SONDE_IBS_OP_HAS_L3_FILTER = 1 << 1,
	SONDE_IBS_OP_HAS_LATENCY_FILTER = 1 << 2,
	SONDE_IBS_OP_HAS_FUSION = 1 << 3,
	SONDE_IBS_OP_HAS_BRANCH = 1 << 4,
	SONDE_IBS_OP_HAS_BRANCH_TARGET = 1 << 5,
	SONDE_IBS_OP_HAS_MEMORY = 1 << 6,
	SONDE_IBS_OP_HAS_L1 = 1 << 7,
	SONDE_IBS_OP_HAS_L2 = 1 << 8,
	SONDE_IBS_OP_HAS_MISS_LATENCY = 1 << 9,
	SONDE_IBS_OP_HAS_SOURCE = 1 << 10,
	SONDE_IBS_OP_HAS_LINE_STATE = 1 << 11,
	SONDE_IBS_OP_HAS_STREAMING = 1 << 12,
	SONDE_IBS_OP_HAS_SOCKET = 1 << 13,
	SONDE_IBS_OP_HAS_ADDRESS = 1 << 14,
	SONDE_IBS_OP_HAS_PHYSICAL = 1 << 15,
	SONDE_IBS_OP_HAS_TLB = 1 << 16,
	SONDE_IBS_OP_HAS_TLB_HITS = 1 << 17,
	SONDE_IBS_OP_HAS_PAGE_SIZE = 1 << 18,
	SONDE_IBS_OP_HAS_REFILL = 1 << 19,
	SONDE_IBS_OP_HAS_DATA4 = 1 << 20,
};

/* Where data came from. The register's codes changed with Zen 4; these did not. */
enum sonde_ibs_source {
	SONDE_IBS_SOURCE_UNKNOWN,
	SONDE_IBS_SOURCE_NODE_CACHE, /* before Zen 4: either of the next two */
	SONDE_IBS_SOURCE_CCX_CACHE,  /* L3, or another core's cache in this core complex */
	SONDE_IBS_SOURCE_NEAR_CACHE, /* of another complex in this node */
	SONDE_IBS_SOURCE_FAR_CACHE,  /* in another node */
	SONDE_IBS_SOURCE_DRAM,
	SONDE_IBS_SOURCE_SLOW_DIMM,
	SONDE_IBS_SOURCE_IO,
	SONDE_IBS_SOURCE_EXTENSION, /* such as CXL */
	SONDE_IBS_SOURCE_PEER_AGENT,
};

/* One micro-operation that retired. */
struct sonde_ibs_op {
	size_t size;
	uint32_t capabilities, valid;
	uint64_t control, data, data2, data3; /* the whole registers */
	uint64_t data4;			      /* HAS_DATA4 */

	uint64_t ip;		   /* HAS_IP */
	uint64_t branch_target;	   /* HAS_BRANCH_TARGET */
	uint64_t address;	   /* HAS_ADDRESS */
	uint64_t physical_address; /* HAS_PHYSICAL */
	uint64_t page_size;	   /* HAS_PAGE_SIZE: in bytes */

	uint32_t max_count, count;
	bool counts_ops;	    /* and not cycles */
	bool l3_miss_only;	    /* HAS_L3_FILTER */
	bool filters_latency;	    /* HAS_LATENCY_FILTER */
	uint16_t latency_threshold; /* HAS_LATENCY_FILTER */

	uint16_t tag_to_retire, completion_to_retire;
	bool is_microcode, is_branch, is_load, is_store, is_prefetch;
	bool is_fused;				   /* HAS_FUSION */
	bool is_return, is_taken, is_mispredicted; /* HAS_BRANCH */

	/* HAS_MEMORY. The width is in bytes, or 0. */
	bool is_misaligned, is_write_combining, is_uncached, is_locked;
	bool no_miss_buffer; /* it took none, as an earlier miss was fetching the line */
	uint16_t width;

	bool l1_miss;	       /* HAS_L1 */
	bool l2_miss;	       /* HAS_L2 */
	uint8_t open_requests; /* HAS_L2 */
	uint16_t miss_latency; /* HAS_MISS_LATENCY */

	enum sonde_ibs_source source; /* HAS_SOURCE */
	uint8_t source_code;	      /* HAS_SOURCE: as the register has it */
	bool is_remote_node;	      /* HAS_SOURCE */
	bool is_remote_socket;	      /* HAS_SOCKET */
	bool is_line_owned;	      /* HAS_LINE_STATE: and not modified */
	bool is_streaming;	      /* HAS_STREAMING */

	bool l1_tlb_miss, l2_tlb_miss;					 /* HAS_TLB */
	bool l1_tlb_hit_2m, l1_tlb_hit_1g, l2_tlb_hit_2m, l2_tlb_hit_1g; /* HAS_TLB_HITS */
	uint16_t tlb_refill_latency;					 /* HAS_REFILL */
};

/* `raw` is a sample's. False if it is too short, or its registers hold no sample. */
SONDE_API bool sonde_ibs_fetch_decode(struct sonde_bytes raw, struct sonde_ibs_cpu cpu,
				      struct sonde_ibs_fetch *fetch);
SONDE_API bool sonde_ibs_op_decode(struct sonde_bytes raw, struct sonde_ibs_cpu cpu,
				   struct sonde_ibs_op *op);

/*
 * The access that the kernel would have derived from the op, had it been asked for the data source,
 * weights and addresses. False if the op neither loads nor stores.
 */
SONDE_API bool sonde_ibs_op_access(const struct sonde_ibs_op *op, struct sonde_access *access);

#endif
