#include "unwind/frame_size.h"

#include "binary/cfi.h"

enum {
	LARGEST_FUNCTION = KiB(64),
	LONGEST_INSTRUCTION = 7, /* of those below */
	STACK_ALIGNMENT = 16,

	REX_W = 0x48,
	REX_WR = 0x4c,
	SUB_REGISTER = 0x29,
	MOV_REGISTER = 0x89,
	WITH_BYTE = 0x83,
	WITH_LONG = 0x81,
	/* ModRM bytes. */
	REGISTER_BITS = 0x38,
	TO_RSP = 0xc4,
	ADD_TO_RSP = 0xc4,
	AND_RSP = 0xe4,
	SUB_FROM_RSP = 0xec,
};

/* As alloca and over-aligned variables do. */
static bool moves_sp_freely(const uint8_t *code)
{
	if (code[0] != REX_W && code[0] != REX_WR)
		return false;
	if (code[1] == SUB_REGISTER || code[1] == MOV_REGISTER)
		return (code[2] & ~REGISTER_BITS) == TO_RSP;
	return code[0] == REX_W && (code[1] == WITH_BYTE || code[1] == WITH_LONG) &&
	       code[2] == AND_RSP;
}

/* By how much the instruction grows the frame, if it adds or subtracts a constant. */
static int64_t growth_of(const uint8_t *code)
{
	int32_t constant = code[3] > INT8_MAX ? code[3] - 256 : code[3];

	if (code[0] != REX_W || (code[1] != WITH_BYTE && code[1] != WITH_LONG))
		return 0;
	if (code[1] == WITH_LONG)
		memcpy(&constant, code + 3, sizeof constant);
	return code[2] == SUB_FROM_RSP ? constant : code[2] == ADD_TO_RSP ? -(int64_t)constant : 0;
}

/*
 * The room for variables, or -1 unless one instruction makes it and all others undo just that.
 * Every byte is tried, so none is missed, and one that only looks like such a thing refuses.
 */
static int64_t room_for_variables(const uint8_t *code, size_t size, size_t reached)
{
	int64_t room = 0;
	size_t made_at = 0;

	for (size_t at = 0; at < size; at++) {
		int64_t growth = growth_of(code + at);

		if (moves_sp_freely(code + at) || (growth > 0 && room))
			return -1;
		if (growth > 0) {
			room = growth;
			made_at = at;
		} else if (growth && -growth != (room ?: (int64_t)sizeof(uint64_t))) {
			return -1; /* clang makes room for one word with a push */
		}
	}
	return made_at < reached ? room : 0;
}

uint64_t x86_64_cfa_from_sp(const struct binary *binary, uint64_t address, const struct rule *rule,
			    uint64_t sp)
{
	struct fde fde;
	struct cfi_row first;

	/* The cold part of a function starts with its frame made. */
	if (!cfi_find(binary, address, &fde) || fde.end - fde.start > LARGEST_FUNCTION ||
	    !cfi_row_at(&fde, fde.start, &first) || first.cfa.number == rule->cfa_register)
		return 0;

	size_t size = fde.end - fde.start;
	AUTO_FREE uint8_t *code = malloc(size + LONGEST_INSTRUCTION);

	if (!code)
		return 0;
	binary_read(binary, fde.start, code, size + LONGEST_INSTRUCTION);

	int64_t room = room_for_variables(code, size, address - fde.start);

	return room < 0 ? 0 : roundup(sp + (uint64_t)(room - rule->save_offset), STACK_ALIGNMENT);
}
