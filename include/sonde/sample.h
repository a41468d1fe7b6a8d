/* Samples, decoded. Pointers lead into the record, which must be aligned to 8 bytes. */
#ifndef SONDE_SAMPLE_H
#define SONDE_SAMPLE_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include <sonde/error.h>

struct sonde_bytes {
	const void *data;
	size_t size;
};

struct sonde_registers {
	uint64_t abi;		/* PERF_SAMPLE_REGS_ABI_NONE if there are none */
	const uint64_t *values; /* one for each bit of the attr's mask, lowest first */
};

/*
 * A field that the event does not sample is zero, except that pid, tid and cpu are then -1,
 * and period is the attr's fixed period (or 1).
 */
struct sonde_sample {
	uint64_t id, stream_id, time;
	int32_t pid, tid, cpu;
	uint64_t ip, address, period;
	struct sonde_bytes counters; /* laid out as the attr's read_format says */
	const uint64_t *chain;	     /* addresses and PERF_CONTEXT markers, leaf first */
	size_t chain_length;
	struct sonde_bytes raw;
	const struct perf_branch_entry *branches;
	size_t branch_count;
	uint64_t branch_index;
	const uint64_t *branch_counters;
	struct sonde_registers user_registers;
	struct sonde_bytes stack; /* the bytes that the kernel could copy, from the stack pointer */
	size_t stack_room;	  /* the space that they were given in the record */
	uint64_t weight, data_source, transaction;
	struct sonde_registers interrupt_registers;
	uint64_t physical_address, cgroup, data_page_size, code_page_size;
	struct sonde_bytes aux;
};

/* A record of any type, as samplers and readers deliver it. Only libsonde allocates one. */
struct sonde_record {
	const struct perf_event_header *header; /* the whole record follows it */
	size_t event;				/* its index in the list of events */
	struct sonde_bytes aux[2];  /* of a PERF_RECORD_AUX: its data, in two parts if they wrap */
	struct sonde_sample sample; /* of a record that is no sample, its trailer */
};

/*
 * Decodes a PERF_RECORD_SAMPLE. Of any other record of the kernel's it decodes the trailer that
 * sample_id_all adds.
 */
SONDE_API struct sonde_error *sonde_sample_decode(const struct perf_event_attr *attr,
						  const struct perf_event_header *record,
						  struct sonde_sample *sample);

#endif
