/* IBS registers in the lines of perf's dump. */
#pragma once

#include "precise/ibs_recording.h"

/* Appends nothing for other events, or if the registers hold no sample. */
void put_ibs_registers(struct buffer *out, const struct recorded_ibs *ibs,
		       const struct perf_event_attr *attr, struct sonde_bytes raw);
