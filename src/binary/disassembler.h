/* Machine code as text, spelled as objdump spells it, for x86 and arm64 on any host. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* It matters only to x86. */
enum syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

/* What an instruction does with an address that follows from its own. */
enum reference {
	REFERS_NOWHERE,
	REFERS_BY_JUMP, /* for these two, the address ends the text */
	REFERS_BY_CALL,
	REFERS_TO_DATA,
};

struct instruction {
	uint64_t address, target;
	uint8_t size;
	enum reference reference;
};

struct disassembler;

/* `machine` is as ELF numbers it. It fails with ENOTSUP if no library here knows that one. */
MUST_CHECK struct sonde_error *disassembler_new(uint16_t machine, enum syntax syntax,
						struct disassembler **disassembler);
void disassembler_free(struct disassembler *disassembler);

/*
 * Takes one instruction from `code`, which must not be empty, and appends its text. What cannot be
 * decoded is a ".byte" or an ".inst". Only one thread may use a disassembler at a time.
 */
struct instruction disassemble(struct disassembler *disassembler, struct cursor *code,
			       uint64_t address, struct buffer *text);
