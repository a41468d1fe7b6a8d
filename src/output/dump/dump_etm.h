/* CoreSight in perf's dump: the registers of the trace units, and the packets. */
#pragma once

#include "coresight/etm_info.h"
#include "output/dump/dump_parts.h"

/* What an AUX record tells of. */
struct announced {
	uint64_t start, end; /* in the buffer */
	int32_t cpu, tid;
	bool is_raw; /* it has no frames */
};

/* All zeroes at first. */
struct etm_dump {
	struct etm_info info;		 /* it has no CPUs unless the trace is ETMv4 or ETE */
	VEC(struct announced) stretches; /* whose bytes are still to come */
	bool was_raw;
};

/* `words` follow the type of the trace. */
void put_etm_info(struct buffer *out, struct cursor words);

/* Takes each record as it is read, which for most is long before it is printed. */
MUST_CHECK struct sonde_error *etm_dump_follow(struct etm_dump *etm, const struct dumped *dumped);

/* As print_trace. */
MUST_CHECK struct sonde_error *print_etm_trace(struct etm_dump *etm, struct buffer *out,
					       const struct dumped *dumped);
void etm_dump_free(struct etm_dump *etm);
