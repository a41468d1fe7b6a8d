/* Counts, averaged over runs, and the ratios between them. */
#pragma once

#include "record/counting.h"

/* A running mean and variance, by Welford's method. All zeroes is an empty one. */
struct series {
	uint64_t count;
	double mean, squared_deviations;
};

void series_add(struct series *series, double value);

/* The standard error of the mean, and the same as a percentage of it. */
double series_error(const struct series *series);
double series_error_percent(const struct series *series);

struct tally_row {
	char *name;
	char *cgroup; /* NULL unless some event has one */
	struct perf_event_attr attr;
	bool is_supported;
	struct series value;		     /* scaled */
	uint64_t time_enabled, time_running; /* summed over the runs */
};

/* All zeroes is an empty one. Times are in ns. */
struct tally {
	VEC(struct tally_row) rows;
	struct series elapsed;
	uint64_t end, user_time, system_time; /* as in the latest lap */
};

MUST_CHECK struct sonde_error *tally_add(struct tally *tally, const struct lap *lap);
void tally_clear(struct tally *tally);

enum ratio_kind {
	RATIO_NONE,
	RATIO_RATE,
	RATIO_PER_CYCLE,
	RATIO_PERCENT,
};

struct ratio {
	enum ratio_kind kind;
	double value;
	const char *unit;
};

/* What says most about this row, given the other events that were counted in its cgroup. */
struct ratio tally_ratio(const struct tally *tally, const struct tally_row *row);
