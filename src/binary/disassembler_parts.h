/*
 * What stands behind disassembler.h. Each library is loaded on first use, and for good, as
 * relocating its tables would slow the start of every command.
 */
#pragma once

#include "binary/disassembler.h"

struct disassembler {
	/* Completes an instruction that has its address. False, with no text, if there is none. */
	bool (*decode)(struct disassembler *self, struct cursor code,
		       struct instruction *instruction, struct buffer *text);
	void (*close)(struct disassembler *self); /* may be NULL */
	uint16_t machine;
	enum syntax syntax;
};

/* Each leaves `made` NULL if its library is missing. */
MUST_CHECK struct sonde_error *zydis_new(uint16_t machine, enum syntax syntax,
					 struct disassembler **made);
MUST_CHECK struct sonde_error *capstone_new(uint16_t machine, enum syntax syntax,
					    struct disassembler **made);

/* Pads a mnemonic that began at `start`, so that most operands line up. */
static inline void end_mnemonic(struct buffer *text, size_t start)
{
	enum {
		WIDTH = 6
	};

	put_repeated(text, ' ', 1 + WIDTH - MIN(text->size - start, WIDTH));
}
