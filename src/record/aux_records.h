/* The records that describe what is in the AUX areas. */
#pragma once

#include "kernel/sampler.h"
#include "perfdata/auxtrace.h"

/* TIME_CONV and AUXTRACE_INFO, for a sampler that is attached. */
MUST_CHECK struct sonde_error *aux_put_description(struct buffer *out,
						   const struct sonde_sampler *sampler);

/* What is particular to one kind of trace. */
struct trace_source {
	enum precise_unit unit;
	enum trace_type type;
	struct sonde_error *(*put_info)(struct buffer *out, const struct sonde_sampler *sampler);
};

extern const struct trace_source spe_source, etm_source;
