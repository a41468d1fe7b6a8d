/*
 * Makes steps of OpenCSD's elements. A branch's target is where the next element starts, so the
 * last source is always kept open. An exception's entry is a source of its own.
 */
#pragma once

#include <opencsd/trc_gen_elem_types.h>

#include "coresight/etm.h"

enum {
	MOST_OPEN_EXCEPTIONS = 64,
};

/* From the last instruction that ran to a run of further ones; or a gap. */
struct etm_step {
	struct etm_branch branch; /* it has flags even if it is not taken */
	bool is_taken;		  /* or begins or ends the trace */
	bool ends_run;		  /* its source is the last instruction of the run before */
	uint8_t source_size;
	uint8_t run_isa, run_level;
	uint32_t run_length; /* in instructions, from branch.to */
	const void *source_owner, *run_owner;
};

/* Who runs, by the last context packet. */
struct etm_context {
	int32_t tid; /* -1 if the trace does not tell */
	uint8_t level;
	bool is_known, is_guest;
};

struct etm_client {
	void *context;
	etm_code_reader *read_code;
	void (*on_step)(void *context, const struct etm_step *step);
	void (*on_context)(void *context, struct etm_context now); /* may be NULL */
	void (*on_timestamp)(void *context, uint64_t ticks);	   /* likewise */
	bool wants_code;					   /* of each source */
	bool wants_runs; /* even those that no taken branch leads to */
};

enum flow_state {
	FLOW_LOST,    /* at the start, or after a gap that loses trace */
	FLOW_NO_CODE, /* in code that cannot be read */
	FLOW_HAS_SOURCE,
};

struct etm_flow {
	struct etm_client client;
	const struct etm_unit *unit;
	const void *owner; /* for the client to set at any time: steps say what it was */

	enum flow_state state;
	enum gap_cause last_loss;
	struct etm_step open;
	struct etm_context now;
	enum instruction_set isa;
	bool has_synced;

	size_t depth;
	struct open_exception {
		uint64_t return_address;
		struct etm_context interrupted;
		bool is_syscall;
	} exceptions[MOST_OPEN_EXCEPTIONS];
};

/* Forgets all but the client, the unit and the owner. */
void etm_flow_restart(struct etm_flow *flow);
void etm_flow_add(struct etm_flow *flow, const ocsd_generic_trace_elem *element);

/* Closes the open source, and gives a gap unless one has just said as much. */
void etm_flow_lose(struct etm_flow *flow, enum gap_cause cause);

/* By the first two bytes of the instruction. */
static inline uint8_t instruction_size(enum instruction_set isa, const uint8_t *code)
{
	return isa == ISA_T32 && code[1] < 0xe8 ? 2 : 4;
}

/* Sets the facts' code to the instruction at an address, which is of their instruction set. */
void read_instruction(etm_code_reader *read, void *context, uint64_t address,
		      struct flow_facts *facts);
