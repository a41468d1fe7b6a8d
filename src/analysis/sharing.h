/*
 * Finds the cache lines that cores fight over: those that move between their caches, or that
 * several threads store to. That may show only at the end, so each access is kept until then.
 */
#pragma once

#include <sonde/access.h>

#include "analysis/access_cost.h"
#include "pipeline/item.h"

/* A thread on one CPU. */
struct toucher {
	int32_t pid, tid, cpu;
	uint32_t thread; /* the same for each CPU, and below the number of touchers */
};

/* Accesses that are alike in all but their latency. */
struct touch {
	uint64_t place; /* the address; or the offset, in memory that processes share */
	uint32_t site, data, toucher; /* indexes: `data` is a variable's, as a function */
	uint32_t data_offset;	      /* within that */
	uint32_t latency;	      /* their sum; either all have one, or none */
	uint16_t count;
	bool is_store : 1;    /* a locked load or a read-modify-write is one too */
	bool is_transfer : 1; /* the line came from another core */
	bool is_modified : 1; /* and that core had written to it */
};

/* All zeroes is an empty one. */
struct sharing {
	uint64_t line_size; /* a power of two, to be set before the search */
	VEC(struct touch) touches;
	VEC(struct toucher) touchers;
	struct table toucher_numbers, thread_numbers; /* indexes plus 1 */
	struct recent_touch {
		uint32_t hash, index;
	} * recent;
};

struct traffic {
	struct access_cost cost;
	uint64_t stores, transfers;
};

enum sharing_kind {
	SHARING_UNCLEAR, /* nothing shows a writer, or only one thread was sampled */
	SHARING_FALSE,	 /* each offset that is written is nearly all one thread's */
	SHARING_TRUE,	 /* the threads meet at the offsets that are written */
	SHARING_MIXED,
};

/* One instruction's accesses to one offset. */
struct line_use {
	const struct touch *touches;
	size_t count;
	struct traffic traffic;
};

struct contended_line {
	uint64_t place;
	int32_t pid; /* whose private memory it is; or 0 for the kernel's and for shared memory */
	struct traffic traffic;
	enum sharing_kind kind;
	size_t first_use, use_count; /* by offset */
};

struct contention {
	VEC(struct contended_line) lines; /* the worst first */
	VEC(struct line_use) uses;
};

/* Only what the access has from its data source is used. */
MUST_CHECK struct sonde_error *sharing_add(struct sharing *sharing, const struct item *item,
					   const struct sonde_access *access, uint64_t latency);

/* Once, at the end. `functions` is the namer's. The result points into the sharing. */
MUST_CHECK struct sonde_error *sharing_find(struct sharing *sharing,
					    struct function *const *functions,
					    struct contention *contention);
void sharing_free(struct sharing *sharing);
void contention_free(struct contention *contention);
