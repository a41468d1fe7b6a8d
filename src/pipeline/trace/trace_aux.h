/*
 * A recording's AUX buffers, put together from its AUXTRACE records, and the fragments that its AUX
 * records cut them into. Within a fragment the trace is unbroken.
 */
#pragma once

#include "abi/catalog.h"
#include "perfdata/auxtrace.h"

struct aux_piece {
	uint64_t start, end;  /* in the buffer, which never wraps */
	const uint8_t *bytes; /* NULL if they are in the spill */
	uint64_t spill_offset;
	uint64_t moment;
};

struct aux_buffer {
	uint32_t number;
	int32_t cpu, tid; /* a thread's own has the cpu -1 */
	VEC(struct aux_piece) pieces;
	bool has_fragments; /* that AUX records tell of */
};

struct fragment {
	const struct aux_buffer *buffer; /* NULL if the file has none of its bytes */
	uint64_t start, end;
	uint64_t flags;
	uint64_t first_moment, last_moment;
	uint64_t time; /* of its record */
	int32_t cpu, pid, tid;
	bool lacks_start, lacks_end;
};

/* All zeroes is an empty one. */
struct aux {
	struct table buffers;
	struct table starts; /* by CPU or thread: the moment at which its next fragment begins */
	VEC(struct fragment) fragments;

	/* What came through a pipe waits in a file. */
	bool has_spill;
	int spill;
	uint8_t *spilled;
	uint64_t spill_size;
};

MUST_CHECK struct sonde_error *aux_add_piece(struct aux *aux, struct auxtrace_record record,
					     struct cursor bytes, bool lasts, uint64_t moment);

/* Takes AUX and ITRACE_START records in order. */
MUST_CHECK struct sonde_error *aux_follow(struct aux *aux, const struct perf_event_header *record,
					  const struct sonde_sample *trailer, uint64_t moment);

/* After the last record: gives each fragment its buffer, and clips it to the bytes there are. */
MUST_CHECK struct sonde_error *aux_finish(struct aux *aux);
void aux_free(struct aux *aux);

/* Copies what lies at `start` in a fragment, up to `size` bytes, and gives how many. */
size_t fragment_read(const struct fragment *fragment, uint64_t start, uint8_t *out, size_t size);
void aux_drop_pages(const struct aux *aux);
