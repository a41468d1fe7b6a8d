/*
 * One model of a sampled memory access, whichever hardware saw it: Intel PEBS, AMD IBS or Arm SPE.
 * Zero always means that nothing is known. These functions are async-signal-safe.
 */
#ifndef SONDE_ACCESS_H
#define SONDE_ACCESS_H

#include <stdbool.h>

#include <sonde/sample.h>

enum sonde_operation {
	SONDE_OPERATION_UNKNOWN, /* or the instruction did not use memory */
	SONDE_OPERATION_LOAD,
	SONDE_OPERATION_STORE,
	SONDE_OPERATION_PREFETCH,
	SONDE_OPERATION_EXECUTE,
};

/* These have the values of the kernel's PERF_MEM_LVLNUM_*. */
enum sonde_level {
	SONDE_LEVEL_UNKNOWN,
	SONDE_LEVEL_L1,
	SONDE_LEVEL_L2,
	SONDE_LEVEL_L3,
	SONDE_LEVEL_L4,
	SONDE_LEVEL_L2_MISS_BUFFER,
	SONDE_LEVEL_MEMORY_SIDE_CACHE,
	SONDE_LEVEL_L0,
	SONDE_LEVEL_UNCACHED,
	SONDE_LEVEL_CXL,
	SONDE_LEVEL_IO,
	SONDE_LEVEL_ANY_CACHE,
	SONDE_LEVEL_FILL_BUFFER, /* L1 missed, and the line was already on its way */
	SONDE_LEVEL_RAM,
	SONDE_LEVEL_PERSISTENT,
};

enum sonde_outcome {
	SONDE_OUTCOME_UNKNOWN,
	SONDE_OUTCOME_HIT,
	SONDE_OUTCOME_MISS,
};

/* Whose cache or memory it was. */
enum sonde_distance {
	SONDE_DISTANCE_UNKNOWN,
	SONDE_DISTANCE_CORE,   /* another core's, in this node */
	SONDE_DISTANCE_NODE,   /* another node's, in this socket; AMD says so of any other node */
	SONDE_DISTANCE_SOCKET, /* another socket's, on this board */
	SONDE_DISTANCE_BOARD,
};

enum sonde_snoop {
	SONDE_SNOOP_NONE = 1 << 0, /* no other cache was asked */
	SONDE_SNOOP_HIT = 1 << 1,
	SONDE_SNOOP_MISS = 1 << 2,
	SONDE_SNOOP_MODIFIED = 1 << 3, /* "HITM": another core had written to the line */
	SONDE_SNOOP_FORWARDED = 1 << 4,
	SONDE_SNOOP_PEER = 1 << 5, /* from a peer's cache; Arm does not say if it was modified */
};

enum sonde_tlb {
	SONDE_TLB_L1 = 1 << 0,
	SONDE_TLB_L2 = 1 << 1,
	SONDE_TLB_WALKER = 1 << 2,
	SONDE_TLB_FAULT = 1 << 3,
};

/* Why an earlier store could not be forwarded to a load. */
enum sonde_block {
	SONDE_BLOCK_DATA = 1 << 0,
	SONDE_BLOCK_ADDRESS = 1 << 1,
};

/* The caller sets `size` to that of the struct, so that it can grow. */
struct sonde_access {
	size_t size;
	uint64_t address, physical_address, page_size;

	/*
	 * In cycles.
	 *                      Intel PEBS          AMD IBS               Arm SPE
	 * latency              of the access       of a load's L1 miss   dispatch to completion
	 * instruction_latency  dispatch to         tag to retirement,    -
	 *                      completion          for those loads
	 * retire_latency       since the previous  -                     -
	 *                      retirement
	 */
	uint64_t latency;
	uint32_t instruction_latency, retire_latency;

	uint64_t data_source; /* all that follows, as a union perf_mem_data_src */
	enum sonde_operation operation;
	enum sonde_level level;
	enum sonde_outcome outcome; /* at that level: a miss does not say where the data was */
	enum sonde_distance distance;
	unsigned snoop; /* a sum of `enum sonde_snoop` */
	unsigned tlb;	/* a sum of `enum sonde_tlb`: it was one of those */
	enum sonde_outcome tlb_outcome;
	unsigned blocked; /* a sum of `enum sonde_block` */
	unsigned region;  /* the kernel's PERF_MEM_REGION_* */
	bool is_remote, is_locked;
};

/* From the sample's data source, weight, addresses and page size, as far as it has them. */
SONDE_API void sonde_access_decode(const struct perf_event_attr *attr,
				   const struct sonde_sample *sample, struct sonde_access *access);

/* As perf has it: "L1", "LFB/MAB", "RAM" and so on; or "N/A". */
SONDE_API const char *sonde_level_name(enum sonde_level level);

#endif
