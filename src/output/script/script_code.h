/* The instruction at a sample's address: as its trace has it, or else from the file that ran. */
#pragma once

#include "binary/disassembler.h"
#include "output/script/script_past.h"
#include "process/code.h"

enum {
	MAX_INSTRUCTION_SIZE = 15,
	SPELLED_BITS = 14,
};

struct spelled {
	const struct site *site;
	uint64_t address;
	uint8_t size; /* 0 if the code is not at hand, and then both texts are empty */
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	struct buffer hex, assembly;
};

/* All zeroes, but for the first two members. */
struct speller {
	struct past *past; /* it knows the kernel; started before the first use */
	bool wants_assembly;

	struct spelled *recent;	    /* by a hash of the address */
	struct table disassemblers; /* by ELF's number for the machine */
	struct code_reader kernel;
};

/* The result lasts until the next call. */
MUST_CHECK struct sonde_error *spell_instruction(struct speller *speller, const struct item *item,
						 struct spelled **spelled);
void speller_free(struct speller *speller);
