/* What a sample says about a branch, in perf's words. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

/* These give NULL where the hardware does not say. */
const char *branch_type_name(const struct perf_branch_entry *branch);
const char *branch_speculation_name(const struct perf_branch_entry *branch);

/* As in "/P/-/-/8/COND/-": prediction, transaction, abort, cycles, type and speculation. */
void put_branch_flags(struct buffer *out, const struct perf_branch_entry *branch);
