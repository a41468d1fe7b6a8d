/* The subclasses of an operation. */
#include <sonde/spe.h>

#include "base/base.h"

#define OP(name) SONDE_SPE_OP_##name

static uint32_t if_bit(uint64_t payload, unsigned bit, uint32_t trait)
{
	return payload & BIT(bit) ? trait : 0;
}

static struct sonde_spe_operation sve(uint64_t payload, uint32_t traits)
{
	return (struct sonde_spe_operation){ traits | OP(SVE) | if_bit(payload, 2, OP(PREDICATED)),
					     32U << (payload >> 4 & 7) };
}

static struct sonde_spe_operation other(uint64_t payload)
{
	uint32_t traits = OP(OTHER) | if_bit(payload, 1, OP(FLOAT));
	unsigned tile = (payload >> 3 & 0xe) | (payload >> 2 & 1);

	if (payload < 0x08)
		return (struct sonde_spe_operation){ traits | if_bit(payload, 0, OP(CONDITIONAL)) |
						     (payload & BIT(2) ? OP(SIMD) : OP(GENERAL)) };
	if ((payload & 0x89) == 0x08)
		return sve(payload, traits);
	if ((payload & 0x89) == 0x88)
		return (struct sonde_spe_operation){ traits | OP(SME), 128U << tile };
	return (struct sonde_spe_operation){ OP(OTHER) };
}

static uint32_t scalar_access(uint64_t payload)
{
	static const uint32_t by_subclass[] = {
		[0x00 / 2] = OP(GENERAL),	  [0x04 / 2] = OP(SIMD),
		[0x10 / 2] = OP(UNSPECIFIED),	  [0x14 / 2] = OP(TAG),
		[0x30 / 2] = OP(SYSTEM_REGISTER), [0x20 / 2] = OP(COPY),
		[0x40 / 2] = OP(GUARDED_STACK),	  [0x44 / 2] = OP(GUARDED_STACK) | OP(COMMON),
	};

	if ((payload & 0xe2) == 0x02)
		return if_bit(payload, 2, OP(ATOMIC)) | if_bit(payload, 3, OP(EXCLUSIVE)) |
		       if_bit(payload, 4, OP(ORDERED));
	if (payload == 0x25)
		return OP(SET);
	return payload / 2 < ARRAY_SIZE(by_subclass) ? by_subclass[payload / 2] : 0;
}

static struct sonde_spe_operation memory(uint64_t payload)
{
	uint32_t direction = payload & 1 ? OP(STORE) : OP(LOAD);

	if ((payload & 0x0a) == 0x08)
		return sve(payload, direction | if_bit(payload, 7, OP(SCATTERED)));
	return (struct sonde_spe_operation){ direction | scalar_access(payload) };
}

static uint32_t branch(uint64_t payload)
{
	static const uint32_t roles[] = { 0, OP(CALL), OP(RETURN), OP(JUMP) };

	return OP(BRANCH) | if_bit(payload, 0, OP(CONDITIONAL)) | if_bit(payload, 1, OP(INDIRECT)) |
	       if_bit(payload, 2, OP(GUARDED_STACK)) | roles[payload >> 3 & 3];
}

struct sonde_spe_operation sonde_spe_operation_decode(uint32_t index, uint64_t payload)
{
	if (index == SONDE_SPE_CLASS_MEMORY)
		return memory(payload);
	if (index == SONDE_SPE_CLASS_OTHER)
		return other(payload);
	return (struct sonde_spe_operation){ index == SONDE_SPE_CLASS_BRANCH ? branch(payload)
									     : 0 };
}
