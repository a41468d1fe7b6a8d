/* The records in which the bytes of AUX areas reach the file, and those that describe them. */
#pragma once

#include "kernel/sampler.h"
#include "perfdata/auxtrace.h"

/* TIME_CONV and AUXTRACE_INFO, for a sampler that is attached. */
MUST_CHECK struct sonde_error *aux_put_description(struct buffer *out,
						   const struct sonde_sampler *sampler);

/* An AUXTRACE record and its bytes, for a PERF_RECORD_AUX. Nothing if that has none. */
void aux_put_piece(struct buffer *out, const struct sonde_record *aux, bool is_of_its_thread);

/* What is particular to one kind of trace. */
struct trace_source {
	enum precise_unit unit;
	enum trace_type type;
	struct sonde_error *(*put_info)(struct buffer *out, const struct sonde_sampler *sampler);
};

extern const struct trace_source spe_source;
