/* What the benchmarks of libsonde share. */
#pragma once

#include <err.h>

#include <sonde/error.h>

#include "base/clock.h"

static inline void require(bool holds, const char *what)
{
	if (!holds)
		errx(EXIT_FAILURE, "%s", what);
}

static inline void check(struct sonde_error *error)
{
	require(!error, error ? sonde_error_message(error) : "");
}

static inline int by_value(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Leaves them sorted. */
static inline double median(uint64_t *values, size_t count)
{
	size_t middle = count / 2;

	qsort(values, count, sizeof *values, by_value);
	return (double)values[middle];
}
