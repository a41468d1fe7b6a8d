/* Counts, in the three layouts of perf stat. Numbers follow LC_NUMERIC. */
#pragma once

#include "analysis/tally.h"
#include "base/buffer.h"

/* A table for people, unless one of the first two is set. */
struct counts_style {
	const char *separator;
	bool json;
	bool shows_spread; /* between runs */
};

static inline bool is_for_people(const struct counts_style *style)
{
	return !style->separator && !style->json;
}

/* What starts a file of counts. */
void put_counts_date(struct buffer *out, const struct counts_style *style);

/* One run, or the mean of several. */
void put_counts(struct buffer *out, const struct tally *tally, const struct counts_style *style,
		const struct counting_options *options);

/* `index` counts the intervals before this one. */
void put_interval(struct buffer *out, const struct tally *tally, const struct counts_style *style,
		  uint64_t index);
