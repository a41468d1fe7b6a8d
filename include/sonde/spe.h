/* The packets and records of Arm's Statistical Profiling Extension, decoded from bytes. */
#ifndef SONDE_SPE_H
#define SONDE_SPE_H

#include <stddef.h>
#include <stdint.h>

#include <sonde/error.h>

enum sonde_spe_packet_kind {
	SONDE_SPE_BAD, /* one byte that starts no packet, or none that is whole */
	SONDE_SPE_PADDING,
	SONDE_SPE_END,
	SONDE_SPE_TIMESTAMP, /* it ends a record too */
	SONDE_SPE_ADDRESS,
	SONDE_SPE_COUNTER,
	SONDE_SPE_CONTEXT,
	SONDE_SPE_OPERATION,
	SONDE_SPE_EVENTS,
	SONDE_SPE_DATA_SOURCE,
};

/* The index of an address, */
enum sonde_spe_address {
	SONDE_SPE_PC,
	SONDE_SPE_TARGET,
	SONDE_SPE_DATA_VIRTUAL,
	SONDE_SPE_DATA_PHYSICAL,
	SONDE_SPE_PREVIOUS_TARGET, /* of the last branch that was taken before */
};

/* of a counter, */
enum sonde_spe_counter {
	SONDE_SPE_TOTAL_LATENCY,
	SONDE_SPE_ISSUE_LATENCY,
	SONDE_SPE_TRANSLATION_LATENCY,
};

/* and of an operation. That of a context is its exception level less one. */
enum sonde_spe_class {
	SONDE_SPE_CLASS_OTHER,
	SONDE_SPE_CLASS_MEMORY,
	SONDE_SPE_CLASS_BRANCH,
};

struct sonde_spe_packet {
	uint32_t kind, index;
	uint64_t payload;
};

/* Decodes the packet at `offset` of a trace, and returns its length: 0 only at the trace's end. */
SONDE_API size_t sonde_spe_packet_decode(const void *trace, size_t size, size_t offset,
					 struct sonde_spe_packet *packet);

/* The bits of an EVENTS packet. The meaning of the others depends on the CPU. */
enum sonde_spe_event {
	SONDE_SPE_EXCEPTION = 1 << 0,
	SONDE_SPE_RETIRED = 1 << 1,
	SONDE_SPE_L1D_ACCESS = 1 << 2,
	SONDE_SPE_L1D_MISS = 1 << 3,
	SONDE_SPE_TLB_ACCESS = 1 << 4,
	SONDE_SPE_TLB_MISS = 1 << 5,
	SONDE_SPE_NOT_TAKEN = 1 << 6,
	SONDE_SPE_MISPREDICTED = 1 << 7,
	SONDE_SPE_LLC_ACCESS = 1 << 8,
	SONDE_SPE_LLC_MISS = 1 << 9,
	SONDE_SPE_REMOTE = 1 << 10,
	SONDE_SPE_MISALIGNED = 1 << 11,
	SONDE_SPE_IN_TRANSACTION = 1 << 16,
	SONDE_SPE_PARTIAL_PREDICATE = 1 << 17,
	SONDE_SPE_EMPTY_PREDICATE = 1 << 18,
	SONDE_SPE_L2D_ACCESS = 1 << 19,
	SONDE_SPE_L2D_MISS = 1 << 20,
	SONDE_SPE_DATA_MODIFIED = 1 << 21,
	SONDE_SPE_RECENTLY_FETCHED = 1 << 22,
	SONDE_SPE_SNOOPED = 1 << 23,
	SONDE_SPE_STREAMING_SVE = 1 << 24,
	SONDE_SPE_SHARED_SME_UNIT = 1 << 25,
};

/* What an OPERATION packet says. */
enum sonde_spe_trait {
	SONDE_SPE_OP_LOAD = 1 << 0,
	SONDE_SPE_OP_STORE = 1 << 1,
	SONDE_SPE_OP_BRANCH = 1 << 2,
	SONDE_SPE_OP_OTHER = 1 << 3,
	SONDE_SPE_OP_GENERAL = 1 << 4, /* it works on the general registers */
	SONDE_SPE_OP_SIMD = 1 << 5,
	SONDE_SPE_OP_SVE = 1 << 6, /* of a load or store, SME's registers too */
	SONDE_SPE_OP_SME = 1 << 7,
	SONDE_SPE_OP_UNSPECIFIED = 1 << 8,
	SONDE_SPE_OP_SYSTEM_REGISTER = 1 << 9, /* which nested virtualization keeps in memory */
	SONDE_SPE_OP_TAG = 1 << 10,
	SONDE_SPE_OP_COPY = 1 << 11,
	SONDE_SPE_OP_SET = 1 << 12,
	SONDE_SPE_OP_ATOMIC = 1 << 13,
	SONDE_SPE_OP_EXCLUSIVE = 1 << 14,
	SONDE_SPE_OP_ORDERED = 1 << 15, /* acquire or release */
	SONDE_SPE_OP_FLOAT = 1 << 16,
	SONDE_SPE_OP_PREDICATED = 1 << 17,
	SONDE_SPE_OP_SCATTERED = 1 << 18,
	SONDE_SPE_OP_CONDITIONAL = 1 << 19,
	SONDE_SPE_OP_INDIRECT = 1 << 20,
	SONDE_SPE_OP_GUARDED_STACK = 1 << 21,
	SONDE_SPE_OP_COMMON = 1 << 22, /* that stack's access is not a call's or a return's */
	SONDE_SPE_OP_CALL = 1 << 23,
	SONDE_SPE_OP_RETURN = 1 << 24,
	SONDE_SPE_OP_JUMP = 1 << 25, /* it is known to be neither */
};

/* What perf takes for a memory operation: it includes arithmetic on vectors. */
#define SONDE_SPE_OP_MEMORY                                                              \
	(SONDE_SPE_OP_LOAD | SONDE_SPE_OP_STORE | SONDE_SPE_OP_SIMD | SONDE_SPE_OP_SVE | \
	 SONDE_SPE_OP_SME)

struct sonde_spe_operation {
	uint32_t traits;      /* a sum of enum sonde_spe_trait */
	uint32_t vector_bits; /* of SVE and SME: the effective length or tile size, at most */
};

SONDE_API struct sonde_spe_operation sonde_spe_operation_decode(uint32_t index, uint64_t payload);

/* One sampled operation. What it had no packet for is 0. Only libsonde allocates one. */
struct sonde_spe_record {
	uint32_t packets;      /* 1 << kind, for each kind that it had */
	uint32_t context;      /* under Linux, the thread's id */
	uint64_t addresses[5]; /* by enum sonde_spe_address; whole, and without tags */
	uint16_t latencies[3]; /* by enum sonde_spe_counter; in cycles */
	uint16_t exception_level;
	struct sonde_spe_operation operation;
	uint64_t events, source;
	uint64_t timestamp; /* in ticks of the system counter */
};

struct sonde_spe_decoder;

SONDE_API struct sonde_error *sonde_spe_decoder_new(struct sonde_spe_decoder **decoder);
SONDE_API void sonde_spe_decoder_free(struct sonde_spe_decoder *decoder);

/*
 * Gives it the next piece of one CPU's or thread's trace, which must last until sonde_spe_next
 * returns NULL. A record may go on in the next piece; a packet may not.
 */
SONDE_API void sonde_spe_feed(struct sonde_spe_decoder *decoder, const void *trace, size_t size);

/* The next whole record, valid until the next call; NULL at the end of the piece. */
SONDE_API const struct sonde_spe_record *sonde_spe_next(struct sonde_spe_decoder *decoder);

/* How many stretches it has passed over that were no whole record, were the trace to end here. */
SONDE_API uint64_t sonde_spe_damage(const struct sonde_spe_decoder *decoder);

/*
 * The record's perf_mem_data_src, or 0 if it is no memory operation. `midr` is the CPU's MIDR_EL1,
 * and `known_events` its PMU's caps/event_filter; either may be 0.
 */
SONDE_API uint64_t sonde_spe_data_source(const struct sonde_spe_record *record, uint64_t midr,
					 uint64_t known_events);

#endif
