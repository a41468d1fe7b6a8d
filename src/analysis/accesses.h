/* Sums the memory accesses of a recording: by where they were served, by code and by data. */
#pragma once

#include "analysis/latencies.h"
#include "analysis/sharing.h"

/* The accesses that have one data source. */
struct source_cost {
	struct sonde_access access; /* the first of them */
	struct access_cost cost;
	struct latencies latencies;
};

typedef VEC(struct access_cost) access_costs;

struct event_accesses {
	struct access_cost whole;
	uint64_t others; /* samples that were no access, as IBS and SPE take arithmetic too */
	VEC(struct source_cost) sources;
	struct table source_numbers;
	access_costs by_site; /* by the index of the site */
	access_costs by_data; /* by that of the variable, or of its module's unknown function */
};

/* All zeroes, but for the first member. */
struct accesses {
	enum sonde_operation only; /* the one to take, unless it is SONDE_OPERATION_UNKNOWN */
	struct sharing sharing;
	VEC(struct event_accesses) events; /* by index; the last ones may be missing */
	bool has_addresses, has_data_mappings;
};

/* The item must have its data. */
MUST_CHECK struct sonde_error *accesses_add(struct accesses *accesses, const struct item *item);
void accesses_free(struct accesses *accesses);
