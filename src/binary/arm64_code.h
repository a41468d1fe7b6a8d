/* The few arm64 instructions that tell how a stub or a frame is laid out. Each is one word. */
#pragma once

#include "base/base.h"

/* Those whose bits under the mask have the value. */
struct arm64_pattern {
	uint32_t mask, value;
};

#define ARM64(mask, value) ((struct arm64_pattern){ mask, value })
#define ARM64_EXACTLY(value) ARM64(UINT32_MAX, value)

#define ARM64_NOP ARM64_EXACTLY(0xd503201f)
#define ARM64_BRK ARM64(0xffe0001f, 0xd4200000)
#define ARM64_B ARM64(0xfc000000, 0x14000000)
#define ARM64_B_COND ARM64(0xff000000, 0x54000000)
#define ARM64_BL ARM64(0xfc000000, 0x94000000)
#define ARM64_CBZ ARM64(0x7e000000, 0x34000000) /* and cbnz */
#define ARM64_TBZ ARM64(0x7e000000, 0x36000000) /* and tbnz */
#define ARM64_BR ARM64(0xfffffc1f, 0xd61f0000)

static inline bool arm64_is(uint32_t instruction, struct arm64_pattern pattern)
{
	return (instruction & pattern.mask) == pattern.value;
}

static inline uint32_t arm64_field(uint32_t instruction, unsigned lowest_bit, unsigned width)
{
	return instruction >> lowest_bit & (BIT(width) - 1);
}

static inline int64_t arm64_signed_field(uint32_t instruction, unsigned lowest_bit, unsigned width)
{
	int64_t sign = (int64_t)BIT(width - 1);

	return (arm64_field(instruction, lowest_bit, width) ^ sign) - sign;
}
