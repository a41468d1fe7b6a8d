/* The rows of the memory overview, which its text and its JSON share. */
#pragma once

#include "analysis/accesses.h"
#include "analysis/interner.h"
#include "output/labels.h"
#include "pipeline/replay/replay.h"

enum breakdown {
	BY_LEVEL,
	BY_TLB,
	BY_CODE,
	BY_SOURCE_LINE,
	BY_VARIABLE,
	BY_MAPPING,
	BREAKDOWNS,
};

struct mem_row {
	const char *name;
	const char *detail; /* the operation, the module or the function; or "" */
	struct access_cost cost;
	struct latencies latencies; /* by level and by TLB only */
};

/* All zeroes is an empty one. */
struct mem_rows {
	VEC(struct mem_row) all; /* the costliest first */
	struct interner names;
};

/* A recording's accesses, once all have been added. */
struct overview {
	const struct replay *replay;
	struct accesses accesses;
	struct contention contention;
	struct labels labels;
	bool has_full_paths; /* of source files */
};

/* There are none if the event tells nothing of that kind. Free them even if this fails. */
MUST_CHECK struct sonde_error *mem_rows_make(struct mem_rows *rows, struct overview *overview,
					     const struct event_accesses *event,
					     enum breakdown breakdown);
void mem_rows_free(struct mem_rows *rows);

MUST_CHECK struct sonde_error *event_percentiles(const struct event_accesses *event,
						 struct percentiles *percentiles);

/* As in "main.c:12". False, with nothing put, if that is not known. */
bool put_line_of_site(struct buffer *out, const struct overview *overview, const struct site *site);

typedef VEC(uint64_t) id_list;

/* The distinct threads and CPUs of a use, in order. */
MUST_CHECK struct sonde_error *list_touchers(const struct sharing *sharing,
					     const struct line_use *use, id_list *tids,
					     id_list *cpus);

/* Whether addresses were recorded without the mappings that would name them. */
bool lacks_data_mappings(const struct overview *overview);

/* "false", "true", "mixed" or "unclear". */
const char *sharing_kind_name(enum sharing_kind kind);

static inline const struct site *site_at(const struct overview *overview, size_t index)
{
	return overview->replay->pipeline->sites.all.items[index];
}

static inline const struct function *data_at(const struct overview *overview, size_t index)
{
	return overview->replay->pipeline->namer.functions.items[index];
}
