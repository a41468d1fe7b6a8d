/* The `flags` field of perf's script. */
#pragma once

#include "output/json.h"

/* As in "  jcc/miss/", padded to its column. `flags` is a sum of `enum branch_flag`. */
void put_flags_column(struct buffer *out, unsigned flags);

/* The kind of branch as "flags", and a member for each other flag that is set. */
void json_flags(struct json *json, unsigned flags);
