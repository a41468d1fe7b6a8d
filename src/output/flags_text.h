/* The `flags` field of perf's script. */
#pragma once

#include "base/buffer.h"

/* As in "  jcc/miss/", padded to its column. `flags` is a sum of `enum branch_flag`. */
void put_flags_column(struct buffer *out, unsigned flags);
