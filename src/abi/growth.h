/* A sample that reads counters stands for one sample of each, weighted by how much it grew. */
#pragma once

#include "abi/catalog.h"
#include "abi/sample.h"

static inline bool reads_counters(const struct perf_event_attr *attr,
				  const struct sonde_sample *sample)
{
	return sample->counters.size && attr->read_format & PERF_FORMAT_ID;
}

struct growth {
	const struct catalog_event *event; /* NULL if it is unknown, or has not grown */
	uint64_t amount;
};

/* Of the sample's counter at `index`. `last_counts` starts empty. */
MUST_CHECK struct sonde_error *counter_growth(struct table *last_counts,
					      const struct catalog *catalog,
					      const struct perf_event_attr *attr,
					      const struct sonde_sample *sample, size_t index,
					      struct growth *growth);
