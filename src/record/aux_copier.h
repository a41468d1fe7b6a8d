/* Copies trace out of the AUX areas, as one AUXTRACE record for each AUX record. */
#pragma once

#include <sonde/sampler.h>

#include "perfdata/auxtrace.h"
#include "record/options.h"

typedef VEC(struct auxtrace_record) piece_list;

/* All zeroes can be freed. */
struct aux_copier {
	const struct sonde_sampler *sampler;
	bool traces_threads;	 /* and not CPUs, so that each piece is of one thread */
	size_t snapshot_size;	 /* 0 unless the areas overwrite */
	VEC(piece_list) waiting; /* by ring: what the next snapshot may find there, oldest first */
	size_t snapshots;	 /* so far */
};

MUST_CHECK struct sonde_error *aux_copier_init(struct aux_copier *copier,
					       const struct sonde_sampler *sampler,
					       const struct record_options *options);
void aux_copier_free(struct aux_copier *copier);

/* For the PERF_RECORD_AUX that a drain hands over. If areas overwrite, its bytes have to wait. */
void aux_copy(struct aux_copier *copier, const struct sonde_record *aux, struct buffer *out);

/* The newest of the bytes that wait. The sampler must be disabled, and drained since. */
void aux_copy_snapshot(struct aux_copier *copier, struct buffer *out);
