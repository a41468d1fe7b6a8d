/* The rules of IBS that perf's dump applies by themselves. */
#pragma once

#include <sonde/ibs.h>

#include "base/base.h"

enum {
	IBS_LATENCY_STEP = 128, /* of the filter's threshold */
};

/* The register's own bit, which from Zen 4 on is not enough for the physical address to hold. */
static inline bool ibs_is_translated(const struct sonde_ibs_op *op)
{
	return op->data3 & BIT(18);
}

/* Whether that spoils the second data register, the L2 miss and the count of open requests. */
bool ibs_has_erratum_1293(const struct sonde_ibs_op *op, struct sonde_ibs_cpu cpu);

/* Whether the data came from a kind of cache whose line state IBS has a bit for. */
bool ibs_source_has_state(const struct sonde_ibs_op *op);
