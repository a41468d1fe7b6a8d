/* IBS registers as JSON. */
#pragma once

#include "output/json.h"
#include "precise/ibs_recording.h"

/* Adds "ibs_fetch" or "ibs_op", with the fields that are valid; or nothing, for other events. */
void json_ibs_registers(struct json *json, const struct recorded_ibs *ibs,
			const struct perf_event_attr *attr, struct sonde_bytes raw);
