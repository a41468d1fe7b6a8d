/* What a recording of waiting time does not know, or only estimates. */
#pragma once

#include "output/json.h"
#include "pipeline/quality.h"

/* Appends lines, each ended by a NUL. The first has the totals. */
void describe_waits(struct buffer *lines, const struct quality *quality);
void json_waits(struct json *json, const struct wall_quality *wall);
