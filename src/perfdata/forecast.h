/* A first pass over a file that has no useful rounds, which finds how far it is out of order. */
#pragma once

#include "abi/catalog.h"
#include "perfdata/stream.h"

enum {
	FORECAST_STEP = KiB(256),
};

/* All zeroes is one that promises nothing. */
struct forecast {
	VEC(uint64_t) floors; /* the oldest time from each step of the stream's position onwards */
	uint64_t first_sample, last_sample; /* 0 if none has a time */
};

/* Reads the stream from its start to its end. */
MUST_CHECK struct sonde_error *forecast_make(struct forecast *forecast, struct stream *stream,
					     const struct catalog *catalog);

/* No record from this position on is older. */
static inline uint64_t forecast_floor(const struct forecast *forecast, uint64_t position)
{
	size_t count = forecast->floors.count;

	return count ? forecast->floors.items[MIN(position / FORECAST_STEP, count - 1)] : 0;
}
